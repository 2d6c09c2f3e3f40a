#include "node/api/check_options.h"

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/text.h"
#include "group/format/membership_format.h"
#include "group/format/unwrap.h"
#include "node/datadir/cluster_roster.h"

namespace synod {
namespace {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;

Status Invalid(const auto&... parts) { return Error(StatusCode::kInvalidArgument, parts...); }

template <typename T>
Status CheckRange(std::string_view name, T value, std::type_identity_t<T> least,
                  std::type_identity_t<T> most) {
  if (value >= least && value <= most) return Status::Ok();
  return Invalid(name, " is ", value, ", but must be from ", least, " to ", most);
}

Status CheckMembers(const Options& options) {
  if (options.node_id == NodeId{}) return Invalid("node_id is not set; it must not be 0");
  SYNOD_RETURN_IF_ERROR(CheckRange("the number of members", options.members.size(), 1, 64));
  std::set<NodeId> ids;
  std::map<std::string, NodeId> addresses;
  for (const Member& member : options.members) {
    if (member.id == NodeId{}) return Invalid("the member at ", member.address, " has the id 0");
    if (!ids.insert(member.id).second) return Invalid("members lists node ", member.id, " twice");
    if (const auto [other, added] = addresses.emplace(member.address, member.id); !added) {
      return Invalid("nodes ", other->second, " and ", member.id, " have the same address, \"",
                     member.address, "\"");
    }
  }
  if (!ids.contains(options.node_id)) {
    return Invalid("node_id ", options.node_id, " is not among the members (", Join(ids), ")");
  }
  if (options.join && ids.size() == 1) {
    return Invalid("join is set, but members lists no other node through which to join");
  }
  return Status::Ok();
}

Status CheckTls(const Tls& tls) {
  std::vector<std::string_view> missing;
  if (tls.certificate_file.empty()) missing.emplace_back("tls.certificate_file");
  if (tls.key_file.empty()) missing.emplace_back("tls.key_file");
  if (tls.ca_file.empty()) missing.emplace_back("tls.ca_file");
  if (missing.empty() || missing.size() == 3) return Status::Ok();
  return Invalid("TLS needs all three of its files, but these are not set: ", Join(missing));
}

Status CheckStateMachines(const Options& options) {
  std::set<Smid> smids;
  for (const auto& [smid, factory] : options.state_machines) {
    if (!factory) return Invalid("the factory of SMID ", smid, " is null");
    if (IsLibrarySmid(smid)) return Invalid("SMID ", smid, " is the library's own");
    if (!smids.insert(smid).second) return Invalid("SMID ", smid, " is registered twice");
  }
  return Status::Ok();
}

Status CheckLimits(const Limits& limits, const Options& options) {
  SYNOD_RETURN_IF_ERROR(CheckRange("limits.max_value_bytes", limits.max_value_bytes, 0, 64 * kMiB));
  if (limits.max_in_flight_bytes == 0) return Invalid("limits.max_in_flight_bytes must not be 0");
  if (limits.max_waiters == 0) return Invalid("limits.max_waiters must not be 0");
  SYNOD_RETURN_IF_ERROR(
      CheckRange("limits.max_wait in ms", limits.max_wait.count(), 1, std::int64_t{1} << 40));
  SYNOD_RETURN_IF_ERROR(
      CheckRange("memory_budget_bytes", options.memory_budget_bytes, kKiB, kMiB * kMiB * kKiB));
  if (options.memory_budget_bytes < limits.max_value_bytes) {
    return Invalid("memory_budget_bytes (", options.memory_budget_bytes,
                   ") cannot hold one value of limits.max_value_bytes (", limits.max_value_bytes,
                   ")");
  }
  return Status::Ok();
}

Status CheckCheckpoints(const Checkpoints& settings) {
  if (settings.every_commands == 0) return Invalid("checkpoints.every_commands must not be 0");
  if (settings.every_bytes == 0) return Invalid("checkpoints.every_bytes must not be 0");
  if (settings.transfer_bytes_per_second == 0)
    return Invalid("checkpoints.transfer_bytes_per_second must not be 0");
  SYNOD_RETURN_IF_ERROR(CheckRange("checkpoints.max_concurrent", settings.max_concurrent, 1, 64));
  return CheckRange("checkpoints.transfer_timeout in ms", settings.transfer_timeout.count(), 1,
                    std::int64_t{1} << 40);
}

Status CheckPlacement(const Options& options) {
  SYNOD_RETURN_IF_ERROR(CheckRange("replicas", options.replicas, 0, kMaxMembers - 1));
  SYNOD_RETURN_IF_ERROR(CheckRange("the length of zone", options.zone.size(), 0, kMaxZoneBytes));
  SYNOD_RETURN_IF_ERROR(
      CheckRange("replace_after in ms", options.replace_after.count(), 1, std::int64_t{1} << 40));
  return CheckRange("max_moves", options.max_moves, 1, 1024);
}

Status CheckRequestIds(const RequestIds& limits) {
  if (limits.max_bytes == 0) return Invalid("request_ids.max_bytes must not be 0");
  return CheckRange("request_ids.keep in ms", limits.keep.count(), 1, std::int64_t{1} << 40);
}

}  // namespace

Status CheckSettings(const Settings& settings, const Options& options) {
  if (settings.log_level > LogLevel::kError) return Invalid("log_level is not one of LogLevel");
  return CheckLimits(settings.limits, options);
}

Status CheckOptions(const Options& options) {
  SYNOD_RETURN_IF_ERROR(CheckMembers(options));
  if (options.data_dir.empty()) return Invalid("data_dir is not set");
  if (options.data_dir.find('\0') != std::string::npos) return Invalid("data_dir holds a NUL byte");
  SYNOD_RETURN_IF_ERROR(CheckRange("group_count", options.group_count, 1, 1'000'000));
  SYNOD_RETURN_IF_ERROR(
      CheckRange("the length of cluster_name", options.cluster_name.size(), 1, 255));
  SYNOD_RETURN_IF_ERROR(CheckRange("lease in ms", options.lease.count(), 10, 3'600'000));
  SYNOD_RETURN_IF_ERROR(CheckRange("worker_threads", options.worker_threads, 1, 1024));
  SYNOD_RETURN_IF_ERROR(CheckRange("segment_bytes", options.segment_bytes, 16 * kKiB, 1024 * kMiB));
  SYNOD_RETURN_IF_ERROR(CheckRange("slow_sync_warning in ms", options.slow_sync_warning.count(), 0,
                                   std::int64_t{1} << 40));
  SYNOD_RETURN_IF_ERROR(
      CheckRange("disk_reserve_bytes", options.disk_reserve_bytes, 0, kMiB * kMiB));
  SYNOD_RETURN_IF_ERROR(
      CheckRange("scrub_interval in ms", options.scrub_interval.count(), 1, std::int64_t{1} << 40));
  SYNOD_RETURN_IF_ERROR(CheckRange("digest_interval in ms", options.digest_interval.count(), 0,
                                   std::int64_t{1} << 40));
  SYNOD_RETURN_IF_ERROR(CheckLimits(options.limits, options));
  SYNOD_RETURN_IF_ERROR(CheckCheckpoints(options.checkpoints));
  SYNOD_RETURN_IF_ERROR(CheckPlacement(options));
  SYNOD_RETURN_IF_ERROR(CheckRequestIds(options.request_ids));
  SYNOD_RETURN_IF_ERROR(CheckTls(options.tls));
  return CheckStateMachines(options);
}

}  // namespace synod
