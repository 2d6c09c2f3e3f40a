#include <gflags/gflags.h>
#include <strings.h>

#include <array>
#include <chrono>

#include "synod/plugins/flags.h"
#include "text.h"

namespace {

synod::Options Defaults() { return {}; }

}  // namespace

DEFINE_uint64(id, 0, "This node's id, one of those in --members. Required.");
DEFINE_string(members, "", "The founding members, as 1@host:port,2@host:port,... Required.");
DEFINE_string(data_dir, "", "This node's own directory, created if missing. Required.");
DEFINE_uint64(groups, Defaults().group_count,
              "The number of groups: the same on every node, and fixed for the cluster's life.");
DEFINE_string(cluster_name, Defaults().cluster_name,
              "Nodes connect only to nodes with the same name.");
DEFINE_uint32(lease_ms, Defaults().lease.count(), "How long a silent master keeps its groups.");
DEFINE_uint32(memory_budget_mib, Defaults().memory_budget_bytes >> 20,
              "Bounds the node's queues, for all groups together.");
DEFINE_uint32(segment_mib, Defaults().segment_bytes >> 20, "The size of each log file.");
DEFINE_int32(worker_threads, Defaults().worker_threads,
             "Threads that run state machines and callbacks.");
DEFINE_uint32(slow_sync_warning_ms, Defaults().slow_sync_warning.count(),
              "A sync that takes longer is logged as a warning.");
DEFINE_bool(unsafe_disable_sync, Defaults().unsafe_disable_sync,
            "Skips every sync. A power cut can then lose writes and leave replicas that disagree.");
DEFINE_string(log_level, "info", "The least that is logged: debug, info, warning or error.");

namespace synod {
namespace {

using flags::Invalid;
using flags::Trim;

Result<LogLevel> ParseLogLevel(const std::string& text) {
  constexpr std::array<std::pair<const char*, LogLevel>, 4> kLevels{{
      {"debug", LogLevel::kDebug},
      {"info", LogLevel::kInfo},
      {"warning", LogLevel::kWarning},
      {"error", LogLevel::kError},
  }};
  for (const auto& [name, level] : kLevels) {
    if (strcasecmp(name, text.c_str()) == 0) return level;
  }
  return Invalid("--log_level is " + flags::Quote(text) + ", not debug, info, warning or error");
}

}  // namespace

Result<Options> OptionsFromFlags() {
  if (FLAGS_id == 0) return Invalid("--id is required, and must not be 0");
  Result<std::vector<Member>> members = ParseMembers(FLAGS_members);
  if (!members.ok()) return Invalid("--members: " + members.status().message());
  const std::string_view data_dir = Trim(FLAGS_data_dir);
  if (data_dir.empty()) return Invalid("--data_dir is required");
  if (data_dir == "~" || data_dir.starts_with("~/")) {
    return Invalid("--data_dir starts with a ~ that no shell has expanded; give the full path");
  }
  if (FLAGS_groups == 0) return Invalid("--groups must be at least 1");
  const Result<LogLevel> log_level = ParseLogLevel(std::string(Trim(FLAGS_log_level)));
  if (!log_level.ok()) return log_level.status();

  Options options;
  options.node_id = NodeId{FLAGS_id};
  options.members = std::move(members).value();
  options.data_dir = data_dir;
  options.group_count = FLAGS_groups;
  options.cluster_name = Trim(FLAGS_cluster_name);
  options.lease = std::chrono::milliseconds(FLAGS_lease_ms);
  options.memory_budget_bytes = std::size_t{FLAGS_memory_budget_mib} << 20;
  options.segment_bytes = std::size_t{FLAGS_segment_mib} << 20;
  options.worker_threads = FLAGS_worker_threads;
  options.slow_sync_warning = std::chrono::milliseconds(FLAGS_slow_sync_warning_ms);
  options.unsafe_disable_sync = FLAGS_unsafe_disable_sync;
  options.log_level = log_level.value();
  return options;
}

}  // namespace synod
