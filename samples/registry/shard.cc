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

bool Shard::IsUnused(const Expiry::Name& name) const {
  const auto& [service, id] = name;
  if (!id.empty()) {
    return instance_metadata.Find(service, id) != nullptr && instances.Find(service, id) == nullptr;
  }
  return revisions.contains(service) && instances.Of(service).empty() &&
         instance_metadata.Of(service).empty() && service_metadata.Of(service).empty();
}

std::vector<Expiry::Name> Shard::ListUnused() const {
  std::vector<Expiry::Name> unused;
  for (const auto& [service, revision] : revisions) {
    if (IsUnused({service, ""})) unused.emplace_back(service, "");
    for (const auto& [id, row] : instance_metadata.Of(service)) {
      if (IsUnused({service, id})) unused.emplace_back(service, id);
    }
  }
  return unused;
}

void Shard::ResetExpiry(const std::string& service, const std::string& id, Expiry::Time now) {
  if (!expiry.grace()) return;
  for (const Expiry::Name& name : {Expiry::Name(service, id), Expiry::Name(service, "")}) {
    if (IsUnused(name)) {
      expiry.Start(name, now);
    } else {
      expiry.Cancel(name);
    }
  }
}

void Shard::SetGrace(std::chrono::milliseconds grace, Expiry::Time now) {
  if (!expiry.grace()) {
    for (const Expiry::Name& name : ListUnused()) expiry.Start(name, now);
  }
  expiry.set_grace(grace);
}

}  // namespace registry
