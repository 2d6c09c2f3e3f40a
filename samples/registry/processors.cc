#include "registry/processors.h"

#include <cstddef>
#include <map>
#include <optional>
#include <string_view>

#include "registry/excerpt.h"

namespace registry {
namespace {

using std::chrono::milliseconds;

// Deadlines within one tick share a wake-up.
using ExpiryTick = std::chrono::duration<std::int64_t, std::ratio<1, 4>>;

constexpr int kSecondFormat = 2;  // It adds leaps and the grace period.
constexpr int kMaxExpiriesAtOnce = 1000;
constexpr std::size_t kMaxRecordBytes = std::size_t{32} << 10;
constexpr std::size_t kMaxMetadataKeys = 256;
constexpr std::size_t kMaxBatchBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxRowsPerService = 10'000;

Expiry::Time TimeOf(const synod::Command& command) {
  return std::chrono::floor<milliseconds>(command.time);
}

Json Checked(Json record) {
  if (!record.is_object()) throw Refusal("a record is a JSON object");
  if (record.value("metadata", Json()).size() > kMaxMetadataKeys)
    throw Refusal("metadata has at most 256 keys");
  if (record.dump().size() > kMaxRecordBytes) throw Refusal("the metadata would exceed 32 KiB");
  return record;
}

// The row without the members in "clear", and then with "patch" merged in, where null removes.
Json Patched(const Row* row, const Json& request) {
  Json record = row != nullptr ? *row->record : Json::object();
  for (const Json& name : request.value("clear", Json::array()))
    record.erase(name.get<std::string>());
  record.merge_patch(request.at("patch"));
  return Checked(std::move(record));
}

void RequireRoom(const Rows& rows, const std::string& id) {
  if (rows.size() >= kMaxRowsPerService && !rows.contains(id)) {
    throw Refusal("a service has at most 10000 instances");
  }
}

// What was registered, and whether it is healthy.
class InstanceProcessor final : public Processor {
 public:
  explicit InstanceProcessor(std::shared_ptr<Shard> shard)
      : Processor(std::move(shard), &Shard::instances, kInstanceKind) {}

  synod::Result<std::string> Query(std::string_view query) const override {
    return CutExcerpt(shard(), query);
  }

  void OnNote(const synod::Note& beat) override {
    const auto found = shard().sightings.find(std::string(beat.value));
    if (found != shard().sightings.end())
      found->second = {found->second.stamp, web::Clock::now(), true};
  }

 private:
  Json Add(const Order& order) override {
    Json record = Checked(order.request.at("record"));
    const Row* settings = shard().service_metadata.Find(order.service, "");
    if (settings != nullptr && !settings->record->value("ephemeral", true) &&
        record["ephemeral"] == true) {
      throw Refusal("the service is persistent, and takes no ephemeral instance");
    }
    RequireRoom(shard().instances.Of(order.service), order.id);
    Store(order, order.id, std::move(record));
    RestampMetadata(order);
    return {};
  }

  // The stamp stays, so that turning unhealthy does not put off the removal.
  Json Change(const Order& order) override {
    const Row* row = shard().instances.Find(order.service, order.id);
    if (row == nullptr) throw Refusal("there is no instance " + order.id);
    if (Stands(order, row->stamp)) Store(order, order.id, Patched(row, order.request), row->stamp);
    return {};
  }

  // Voids a verdict on the metadata, which a master of release 1.0 may have made.
  void RestampMetadata(const Order& order) const {
    Table& metadata = shard().instance_metadata;
    if (const Row* row = metadata.Find(order.service, order.id)) {
      metadata.Put(order.service, order.id, {row->record, shard().last_revision});
    }
  }
};

// What an operator has laid over an instance: weight, enabled and metadata.
class InstanceMetadataProcessor final : public Processor {
 public:
  explicit InstanceMetadataProcessor(std::shared_ptr<Shard> shard)
      : Processor(std::move(shard), &Shard::instance_metadata, kInstanceMetadataKind) {}

 private:
  Json Add(const Order& order) override {
    RequireService(order);
    RequireRoom(shard().instance_metadata.Of(order.service), order.id);
    Store(order, order.id, Checked(order.request.at("record")));
    return {};
  }

  // Concerns the instances in "ids", or else all. Returns those that there are.
  Json Change(const Order& order) override {
    RequireService(order);
    const Json ids = order.request.value("ids", Json());
    const Json ephemeral = order.request.value("ephemeral", Json());
    std::map<std::string, Json> changed;
    std::size_t bytes = 0;
    for (const auto& [id, instance] : shard().instances.Of(order.service)) {
      if (!ids.is_null() && !ids.contains(id)) continue;
      if (!ephemeral.is_null() && instance.record->at("ephemeral") != ephemeral) continue;
      changed[id] = Patched(shard().instance_metadata.Find(order.service, id), order.request);
      bytes += changed[id].dump().size();
      if (bytes > kMaxBatchBytes)
        throw Refusal("the batch would write more than 4 MiB; name fewer instances");
    }
    Json updated = Json::array();
    for (auto& [id, record] : changed) {
      Store(order, id, std::move(record));
      updated.push_back(id);
    }
    return updated;
  }
};

// A service's protect threshold, selector, clusters and metadata. It also saves the revisions and
// the expiry, and removes what has expired.
class ServiceMetadataProcessor final : public Processor {
 public:
  explicit ServiceMetadataProcessor(std::shared_ptr<Shard> shard)
      : Processor(std::move(shard), &Shard::service_metadata, kServiceMetadataKind) {}

  std::optional<std::chrono::system_clock::time_point> NextWakeUp() const override {
    const auto next = shard().expiry.Next();
    if (!next) return std::nullopt;
    return std::chrono::floor<ExpiryTick>(next->first) + ExpiryTick(1);
  }

  synod::Status WakeUp(const synod::Command& command) override {
    const Expiry::Time now = TimeOf(command);
    for (int i = 0; i < kMaxExpiriesAtOnce; ++i) {
      const auto next = shard().expiry.Next();
      if (!next || next->first >= now) break;
      const auto& [service, id] = next->second;
      if (id.empty()) {
        Remove({Json(), "delete", service, id, now});
      } else {
        shard().Publish({0, service, kInstanceMetadataKind, "delete", id});
        shard().instance_metadata.Erase(service, id);
        shard().ResetExpiry(service, id, now);
      }
    }
    return synod::Status::Ok();
  }

 private:
  Json Add(const Order& order) override {
    if (shard().RevisionOf(order.service) != 0) throw Refusal("the service already exists");
    Store(order, "", Checked(order.request.at("record")));
    return {};
  }

  Json Change(const Order& order) override {
    RequireService(order);
    Store(order, "", Patched(shard().service_metadata.Find(order.service, ""), order.request));
    return {};
  }

  Json Delete(const Order& order) override {
    RequireService(order);
    if (!Stands(order, shard().RevisionOf(order.service))) return {};
    if (!shard().instances.Of(order.service).empty()) throw Refusal("the service has instances");
    Remove(order);
    return {};
  }

  void Remove(const Order& order) {
    Store(order, "", nullptr);
    for (const auto& [id, row] : shard().instance_metadata.Of(order.service)) {
      shard().expiry.Cancel({order.service, id});
    }
    shard().expiry.Cancel({order.service, ""});
    shard().instance_metadata.EraseService(order.service);
    shard().revisions.erase(order.service);
  }

  int snapshot_format() const override {
    return shard().expiry.grace() ? kSecondFormat : web::kFirstFormat;
  }

  std::vector<web::Line> Freeze() const override {
    std::vector<web::Line> lines = Processor::Freeze();
    Json revisions = {{"last", shard().last_revision}, {"services", shard().revisions}};
    if (const Expiry& expiry = shard().expiry; expiry.grace()) {
      revisions["grace"] = expiry.grace()->count();
      Json& unused = revisions["unused"] = Json::array();
      for (const auto& [name, since] : expiry.unused_since()) {
        unused.push_back({name.first, name.second, since.time_since_epoch().count()});
      }
    }
    lines.push_back({"revisions", std::make_shared<Json>(std::move(revisions))});
    return lines;
  }

  void Load(const std::vector<web::Line>& lines) override {
    const Json& revisions = *lines.at(lines.size() - 1).value;
    revisions.at("last").get_to(shard().last_revision);
    revisions.at("services").get_to(shard().revisions);
    Expiry& expiry = shard().expiry = {};
    if (revisions.contains("grace")) {
      expiry.set_grace(milliseconds(revisions.at("grace").get<std::int64_t>()));
      for (const Json& entry : revisions.at("unused")) {
        expiry.Start({entry.at(0).get<std::string>(), entry.at(1).get<std::string>()},
                     Expiry::Time(milliseconds(entry.at(2).get<std::int64_t>())));
      }
    }
    Processor::Load({lines.begin(), lines.end() - 1});
    shard().PublishGap();
  }
};

// The node asks the three factories in turn whenever it opens a group.
class ShardMaker {
 public:
  explicit ShardMaker(ServiceChanges& changes) : changes_(changes) {}

  std::shared_ptr<Shard> For(synod::GroupId group) {
    auto& [shard, takers] = opening_[group];
    if (!shard) shard = std::make_shared<Shard>(Shard{changes_});
    return ++takers < 3 ? shard : std::move(opening_.extract(group).mapped().first);
  }

 private:
  ServiceChanges& changes_;
  std::map<synod::GroupId, std::pair<std::shared_ptr<Shard>, int>> opening_;
};

template <typename Kind>
synod::StateMachineFactory FactoryOf(const std::shared_ptr<ShardMaker>& shards) {
  return [shards](synod::GroupId group) { return std::make_unique<Kind>(shards->For(group)); };
}

}  // namespace

int Processor::latest_format() const { return kSecondFormat; }

Json Processor::Apply(const Json& request, const synod::Command& command) {
  if (request.at("format") == kSecondFormat && request.at("operation") == "leap") {
    shard_->LeapTo(command.position.instance);
    return {};
  }
  if (request.at("format") == kSecondFormat && request.at("operation") == "grace") {
    shard_->SetGrace(milliseconds(request.at("ms").get<std::uint32_t>()), TimeOf(command));
    return {};
  }
  const Order order{request, request.at("operation"), request.at("service"),
                    request.value("id", ""), TimeOf(command)};
  if (order.operation == "add") return Add(order);
  if (order.operation == "change") return Change(order);
  if (order.operation == "delete") return Delete(order);
  throw Refusal("the operation '" + order.operation + "' is not supported");
}

Json Processor::Delete(const Order& order) {
  const Row* row = table_.Find(order.service, order.id);
  if (row != nullptr && Stands(order, row->stamp)) Store(order, order.id, nullptr);
  return {};
}

void Processor::Store(const Order& order, const std::string& id, Json record, Revision stamp) {
  const Revision revision = shard_->Publish({0, order.service, kind_, order.operation, id});
  if (record.is_null()) {
    table_.Erase(order.service, id);
  } else {
    table_.Put(order.service, id,
               {std::make_shared<Json>(std::move(record)), stamp != 0 ? stamp : revision});
  }
  shard_->ResetExpiry(order.service, id, order.time);
}

bool Processor::Stands(const Order& order, Revision stamp) {
  return order.request.value("ifStamp", stamp) == stamp;
}

void Processor::RequireService(const Order& order) const {
  if (shard_->RevisionOf(order.service) == 0) throw Refusal("there is no such service");
}

std::vector<web::Line> Processor::Freeze() const {
  std::vector<web::Line> lines;
  for (const auto& [service, rows] : table_.services()) {
    for (const auto& [id, row] : rows) lines.push_back({{service, id, row.stamp}, row.record});
  }
  return lines;
}

void Processor::Load(const std::vector<web::Line>& lines) {
  table_ = {};
  for (const auto& [key, record] : lines) table_.Put(key.at(0), key.at(1), {record, key.at(2)});
}

std::string EncodeLeap() { return web::EncodeCommand({{"operation", "leap"}}, kSecondFormat); }

std::string EncodeGrace(milliseconds grace) {
  return web::EncodeCommand({{"operation", "grace"}, {"ms", grace.count()}}, kSecondFormat);
}

void RegisterProcessors(synod::Options& options, ServiceChanges& changes) {
  const auto shards = std::make_shared<ShardMaker>(changes);
  options.RegisterStateMachine(kInstances, FactoryOf<InstanceProcessor>(shards));
  options.RegisterStateMachine(kInstanceMetadata, FactoryOf<InstanceMetadataProcessor>(shards));
  options.RegisterStateMachine(kServiceMetadata, FactoryOf<ServiceMetadataProcessor>(shards));
}

}  // namespace registry
