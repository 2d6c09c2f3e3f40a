#include "registry/shard.h"

#include <algorithm>
#include <utility>

namespace registry {

const Rows& Table::Of(const std::string& service) const {
  static const Rows none;
  const auto found = services_.find(service);
  return found != services_.end() ? found->second : none;
}

const Row* Table::Find(const std::string& service, const std::string& id) const {
  const Rows& rows = Of(service);
  const auto found = rows.find(id);
  return found != rows.end() ? &found->second : nullptr;
}

void Table::Put(const std::string& service, const std::string& id, Row row) {
  services_[service][id] = std::move(row);
}

void Table::Erase(const std::string& service, const std::string& id) {
  Rows& rows = services_[service];
  rows.erase(id);
  if (rows.empty()) services_.erase(service);
}

Revision Shard::RevisionOf(const std::string& service) const {
  const auto found = revisions.find(service);
  return found != revisions.end() ? found->second : 0;
}

Revision Shard::Publish(Event event) {
  event.revision = ++last_revision;
  event.previous = std::exchange(revisions[event.service], last_revision);
  changes.Of(event.service).Advance();
  events.push_back(std::move(event));
  if (events.size() > kMaxEvents) events.pop_front();
  return last_revision;
}

void Shard::LeapTo(Revision least) {
  last_revision = std::max(last_revision + 1, least);
  for (auto& [service, revision] : revisions) revision = last_revision;
  PublishGap();
}

void Shard::PublishGap() {
  events.clear();
  for (web::EventCount& events : changes.all()) events.Advance();
}

}  // namespace registry
