#include "coordinator/watches.h"

#include "coordinator/path.h"

namespace coordinator {
namespace {

// About what a watch takes in the three containers.
std::size_t WatchBytes(std::string_view path) { return path.size() + 224; }

}  // namespace

std::size_t Watches::BytesOf(Epoch connection) const {
  const auto found = holdings_.find(connection);
  return found != holdings_.end() ? found->second.bytes : 0;
}

bool Watches::Add(Epoch connection, WatchKind kind, std::string_view path) {
  auto& [target, watchers] = *watchers_.try_emplace({kind, std::string(path)}).first;
  Holdings& holdings = holdings_[connection];
  if (watchers.insert(connection).second) {
    holdings.targets.insert(&target);
    holdings.bytes += WatchBytes(path);
    bytes_ += WatchBytes(path);
    ++size_;
  }
  return holdings.bytes <= kMaxBytesPerConnection;
}

bool Watches::Has(Epoch connection, WatchKind kind, std::string_view path) const {
  const auto watched = watchers_.find(TargetView{kind, path});
  return watched != watchers_.end() && watched->second.contains(connection);
}

void Watches::Remove(Epoch connection, WatchKind kind, std::string_view path) {
  const auto watched = watchers_.find(TargetView{kind, path});
  if (watched == watchers_.end() || watched->second.erase(connection) == 0) return;
  Release(connection, watched->first);
  if (watched->second.empty()) watchers_.erase(watched);
}

void Watches::RemoveAll(Epoch connection) {
  const auto holdings = holdings_.extract(connection);
  if (holdings.empty()) return;
  bytes_ -= holdings.mapped().bytes;
  for (const Target* target : holdings.mapped().targets) {
    const auto watched = watchers_.find(*target);
    watched->second.erase(connection);
    if (watched->second.empty()) watchers_.erase(watched);
    --size_;
  }
}

std::vector<Watches::Notice> Watches::Fire(const Change& change) {
  std::vector<Notice> notices;
  if (watchers_.empty()) return notices;
  std::set<Epoch> of_node;
  Trigger(WatchKind::kData, change.path, of_node);
  if (change.type == EventType::kDeleted) Trigger(WatchKind::kChildren, change.path, of_node);
  Trigger(WatchKind::kPersistent, change.path, of_node);
  for (std::string_view path = change.path;; path = ParentOf(path)) {
    Trigger(WatchKind::kRecursive, path, of_node);
    if (path == "/") break;
  }
  for (const Epoch connection : of_node) {
    notices.push_back({connection, change.type, change.path, *change.acl});
  }
  if (change.type == EventType::kDataChanged) return notices;

  const std::string_view parent = ParentOf(change.path);
  std::set<Epoch> of_parent;
  Trigger(WatchKind::kChildren, parent, of_parent);
  Trigger(WatchKind::kPersistent, parent, of_parent);
  for (const Epoch connection : of_parent) {
    notices.push_back({connection, EventType::kChildrenChanged, parent, *change.parent_acl});
  }
  return notices;
}

void Watches::Trigger(WatchKind kind, std::string_view path, std::set<Epoch>& hearers) {
  const auto watched = watchers_.find(TargetView{kind, path});
  if (watched == watchers_.end()) return;
  hearers.insert(watched->second.begin(), watched->second.end());
  if (kind == WatchKind::kPersistent || kind == WatchKind::kRecursive) return;
  for (const Epoch connection : watched->second) Release(connection, watched->first);
  watchers_.erase(watched);
}

void Watches::Release(Epoch connection, const Target& target) {
  Holdings& holdings = holdings_.at(connection);
  holdings.targets.erase(&target);
  holdings.bytes -= WatchBytes(target.second);
  bytes_ -= WatchBytes(target.second);
  --size_;
}

}  // namespace coordinator
