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
  std::set<Epoch> of_node = Take(WatchKind::kData, change.path);
  if (change.type == EventType::kDeleted) of_node.merge(Take(WatchKind::kChildren, change.path));
  for (const Epoch connection : of_node) {
    notices.push_back({connection, change.type, change.path, *change.acl});
  }
  if (change.type == EventType::kDataChanged) return notices;

  const std::string_view parent = ParentOf(change.path);
  for (const Epoch connection : Take(WatchKind::kChildren, parent)) {
    notices.push_back({connection, EventType::kChildrenChanged, parent, *change.parent_acl});
  }
  return notices;
}

std::set<Epoch> Watches::Take(WatchKind kind, std::string_view path) {
  const auto watched = watchers_.extract({kind, std::string(path)});
  if (watched.empty()) return {};
  for (const Epoch connection : watched.mapped()) {
    Holdings& holdings = holdings_.at(connection);
    holdings.targets.erase(&watched.key());
    holdings.bytes -= WatchBytes(path);
    bytes_ -= WatchBytes(path);
    --size_;
  }
  return std::move(watched.mapped());
}

}  // namespace coordinator
