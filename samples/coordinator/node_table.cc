#include "coordinator/node_table.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace coordinator {
namespace {

constexpr std::size_t kPageEntries = 64;

std::string KeyOf(std::string_view path) {
  if (path == "/") return {};
  std::string key(path);
  key[key.rfind('/')] = '\0';
  return key;
}

auto SlotOf(auto& slots, const std::string& key) { return std::prev(slots.upper_bound(key)); }

auto PlaceOf(auto& page, const std::string& key) {
  return std::ranges::lower_bound(page, key, {}, &NodeTable::Entry::key);
}

}  // namespace

std::optional<std::int64_t> Node::Deadline() const {
  if (lifetime == Lifetime::kUnlimited || children != 0) return std::nullopt;
  if (lifetime == Lifetime::kTtl) return mtime + ttl_ms;
  return vacated_ms != 0 ? std::optional(vacated_ms + ttl_ms) : std::nullopt;
}

void WriteStat(Writer& out, const Node& node) {
  const std::uint32_t deletes = node.creates - node.children;
  out.Long(node.czxid).Long(node.mzxid).Long(node.ctime).Long(node.mtime);
  out.Int(node.version).Int(node.creates + deletes).Int(node.aversion).Long(node.owner);
  out.Int(node.data ? node.data->size() : 0).Int(node.children).Long(node.pzxid);
}

std::string NodeTable::Entry::Path() const {
  if (key.empty()) return "/";
  std::string path = key;
  path[path.rfind('\0')] = '/';
  return path;
}

NodeTable::Page& NodeTable::Slot::Edit() {
  if (std::exchange(shared, false)) page = std::make_shared<Page>(*page);
  return *page;
}

NodeTable::NodeTable() { slots_[""].page = std::make_shared<Page>(); }

const Node* NodeTable::Find(std::string_view path) const {
  const std::string key = KeyOf(path);
  const Page& page = *SlotOf(slots_, key)->second.page;
  const auto place = PlaceOf(page, key);
  return place != page.end() && place->key == key ? &place->node : nullptr;
}

std::vector<std::string_view> NodeTable::ChildrenOf(std::string_view path) const {
  const std::string prefix = std::string(path == "/" ? "" : path) + '\0';
  std::vector<std::string_view> names;
  for (auto slot = SlotOf(slots_, prefix); slot != slots_.end(); ++slot) {
    const Page& page = *slot->second.page;
    for (auto entry = PlaceOf(page, prefix); entry != page.end(); ++entry) {
      if (!entry->key.starts_with(prefix)) return names;
      names.push_back(std::string_view(entry->key).substr(prefix.size()));
    }
  }
  return names;
}

// The children's keys go on with a zero byte, and the deeper ones' with a slash.
std::size_t NodeTable::CountDescendants(std::string_view path) const {
  if (path == "/") return size_ - 1;
  const auto count_after = [&, stem = std::string(path)](char separator) {
    return CountKeys(stem + separator, stem + static_cast<char>(separator + 1));
  };
  return count_after('\0') + count_after('/');
}

std::size_t NodeTable::CountKeys(const std::string& least, const std::string& beyond) const {
  const auto first = SlotOf(slots_, least);
  const auto last = SlotOf(slots_, beyond);
  const auto rank = [](const Page& page, const std::string& key) {
    return static_cast<std::size_t>(PlaceOf(page, key) - page.begin());
  };
  std::size_t count = rank(*last->second.page, beyond);
  for (auto slot = first; slot != last; ++slot) count += slot->second.page->size();
  return count - rank(*first->second.page, least);
}

void NodeTable::Put(std::string_view path, Node node) {
  std::string key = KeyOf(path);
  Page& page = SlotOf(slots_, key)->second.Edit();
  const auto place = PlaceOf(page, key);
  if (place != page.end() && place->key == key) {
    place->node = std::move(node);
    return;
  }
  page.insert(place, {std::move(key), std::move(node)});
  ++size_;
  if (page.size() < kPageEntries) return;

  const auto middle = page.begin() + kPageEntries / 2;
  const auto upper =
      std::make_shared<Page>(std::make_move_iterator(middle), std::make_move_iterator(page.end()));
  page.erase(middle, page.end());
  page.shrink_to_fit();  // Names that rise never come back to it.
  slots_[upper->front().key].page = upper;
}

void NodeTable::Erase(std::string_view path) {
  const std::string key = KeyOf(path);
  const auto slot = SlotOf(slots_, key);
  Page& page = slot->second.Edit();
  page.erase(PlaceOf(page, key));
  --size_;
  if (page.empty() && slot != slots_.begin()) slots_.erase(slot);
}

NodeTable::Frozen NodeTable::Freeze() {
  Frozen pages;
  pages.reserve(slots_.size());
  for (auto& [least, slot] : slots_) {
    slot.shared = true;
    pages.push_back(slot.page);
  }
  return pages;
}

}  // namespace coordinator
