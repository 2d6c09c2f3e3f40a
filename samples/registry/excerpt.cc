#include "registry/excerpt.h"

#include <array>
#include <memory>
#include <utility>

#include "web/handler.h"

namespace registry {
namespace {

constexpr std::array kExcerptTables{&Shard::instances, &Shard::instance_metadata,
                                    &Shard::service_metadata};

// Collects an excerpt while it fits, and goes on counting after that.
class Cutter {
 public:
  Cutter(const Shard& shard, std::size_t room) : shard_(shard), room_(room) {}

  void AddRevision(const std::string& service) {
    const Revision revision = shard_.RevisionOf(service);
    if (revision != 0 && Fits(service.size())) revisions_[service] = revision;
  }

  void AddRevisionsFrom(const std::string& prefix) {
    for (auto service = shard_.revisions.lower_bound(prefix);
         service != shard_.revisions.end() && service->first.starts_with(prefix); ++service) {
      AddRevision(service->first);
    }
  }

  void AddInstance(const std::string& service, const std::string& id) {
    if (const Row* row = shard_.instances.Find(service, id)) AddRow(0, id, *row);
    if (const Row* row = shard_.instance_metadata.Find(service, id)) AddRow(1, id, *row);
  }

  void AddRows(const std::string& service) {
    for (std::size_t table = 0; table < kExcerptTables.size(); ++table) {
      for (const auto& [id, row] : (shard_.*kExcerptTables.at(table)).Of(service)) {
        AddRow(table, id, row);
      }
    }
  }

  void AddEvents(const std::string& service, Revision after) {
    for (const Event& event : shard_.events) {
      if (event.revision <= after || event.service != service) continue;
      if (!Fits(service.size() + event.id.size())) continue;
      events_.push_back({event.revision, event.kind, event.operation, event.id, event.previous});
    }
  }

  std::string Finish(const Json& service) && {
    if (bytes_ > room_) return Json{{"needs", bytes_}}.dump();
    return Json{{"last", shard_.last_revision},       {"checked", shard_.restore_checked},
                {"revisions", std::move(revisions_)}, {"service", service},
                {"rows", std::move(rows_)},           {"events", std::move(events_)}}
        .dump();
  }

 private:
  // An entry is held as text and parsed, at once.
  bool Fits(std::size_t bytes) {
    bytes_ += 2 * (web::kCopiedEntryBytes + bytes);
    return bytes_ <= room_;
  }

  void AddRow(std::size_t table, const std::string& id, const Row& row) {
    if (!Fits(id.size() + web::Footprint(*row.record))) return;
    rows_.push_back({table, id, row.stamp, *row.record});
  }

  const Shard& shard_;
  const std::size_t room_;
  std::size_t bytes_ = 0;
  Json revisions_ = Json::object();
  Json rows_ = Json::array();
  Json events_ = Json::array();
};

const char* KindNamed(const std::string& name) {
  for (const char* kind : {kInstanceKind, kInstanceMetadataKind, kServiceMetadataKind}) {
    if (name == kind) return kind;
  }
  return "unknown";
}

}  // namespace

std::string EncodeScope(const Scope& scope, std::size_t room) {
  Json query = {{"room", room}, {"revisionsOf", scope.revisions_of}};
  if (scope.prefix) query["prefix"] = *scope.prefix;
  if (scope.service) query["service"] = *scope.service;
  if (scope.instance) query["instance"] = *scope.instance;
  if (scope.events_after) query["eventsAfter"] = *scope.events_after;
  return query.dump();
}

std::string CutExcerpt(const Shard& shard, std::string_view query) {
  const Json scope = Json::parse(query);
  Cutter cutter(shard, scope.at("room"));
  for (const Json& service : scope.at("revisionsOf")) cutter.AddRevision(service);
  if (scope.contains("prefix")) cutter.AddRevisionsFrom(scope.at("prefix"));
  const std::string service = scope.value("service", "");
  if (scope.contains("instance")) {
    cutter.AddInstance(service, scope.at("instance"));
  } else if (scope.contains("service")) {
    cutter.AddRevision(service);
    cutter.AddRows(service);
  }
  if (scope.contains("eventsAfter")) cutter.AddEvents(service, scope.at("eventsAfter"));
  return std::move(cutter).Finish(service);
}

std::size_t LoadExcerpt(std::string_view answer, Shard& shard) {
  Json excerpt = Json::parse(answer);
  if (excerpt.contains("needs")) return excerpt.at("needs");
  excerpt.at("last").get_to(shard.last_revision);
  excerpt.at("checked").get_to(shard.restore_checked);
  excerpt.at("revisions").get_to(shard.revisions);
  const std::string service = excerpt.at("service");
  for (Json& row : excerpt.at("rows")) {
    Table& table = shard.*kExcerptTables.at(row.at(0));
    table.Put(service, row.at(1), {std::make_shared<Json>(std::move(row.at(3))), row.at(2)});
  }
  for (const Json& event : excerpt.at("events")) {
    shard.events.push_back(
        {event.at(0), service, KindNamed(event.at(1)), event.at(2), event.at(3), event.at(4)});
  }
  return 0;
}

}  // namespace registry
