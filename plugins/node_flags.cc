#include <gflags/gflags.h>
#include <strings.h>

#include <array>
#include <chrono>

#include "synod/plugins/flags.h"
#include "text.h"

namespace {

synod::Options Defaults() { return {}; }

std::string InMib(std::uint64_t bytes) { return std::to_string(bytes >> 20) + "MiB"; }

}  // namespace

DEFINE_uint64(id, 0, "This node's id, one of those in --members. Required.");
DEFINE_string(members, "",
              "The founders, or later where nodes are, as 1@host:port,2@host:port,... Required.");
DEFINE_bool(join, Defaults().join,
            "Joins the cluster of the other nodes in --members, and never founds one.");
DEFINE_bool(auto_readmit, Defaults().auto_readmit,
            "A member whose data directory was wiped or damaged gets its place back by itself.");
DEFINE_string(data_dir, "", "This node's own directory, created if missing. Required.");
DEFINE_uint64(groups, Defaults().group_count,
              "The number of groups: the same on every node, and fixed for the cluster's life.");
DEFINE_string(cluster_name, Defaults().cluster_name,
              "Nodes connect only to nodes with the same name.");
DEFINE_string(peer_listen, "",
              "Where to listen for peers, if not at this node's address in --members.");
DEFINE_string(cluster_key_file, "",
              "Holds a secret that all nodes share, which authenticates and encrypts their "
              "connections. Make it with `openssl rand -hex 32`.");
DEFINE_bool(insecure_network, Defaults().insecure_network,
            "Lets anybody in on ports beyond loopback, and talks to peers that have no key.");
DEFINE_string(tls_certificate, "",
              "This node's PEM certificate for TLS between nodes, with --tls_key and --tls_ca.");
DEFINE_string(tls_key, "", "The PEM private key of --tls_certificate, without a password.");
DEFINE_string(tls_ca, "", "The PEM certificates of the authorities that sign those of nodes.");
DEFINE_uint32(master_priority, Defaults().master_priority,
              "The nodes with the highest lead the groups. 0 means never.");
DEFINE_bool(balance_masters, Defaults().balance_masters,
            "Hands groups back to a node that has returned.");
DEFINE_uint32(lease_ms, Defaults().lease.count(), "How long a silent master keeps its groups.");
DEFINE_string(memory_budget, InMib(Defaults().memory_budget_bytes),
              "Bounds the node's queues, caches and catch-up, for all groups together.");
DEFINE_uint32(memory_budget_mib, Defaults().memory_budget_bytes >> 20,
              "--memory_budget as a number of MiB.");
DEFINE_string(segment_size, InMib(Defaults().segment_bytes), "The size of each log file.");
DEFINE_uint32(segment_mib, Defaults().segment_bytes >> 20, "--segment_size as a number of MiB.");
DEFINE_string(disk_reserve, InMib(Defaults().disk_reserve_bytes),
              "Disk space held back, to checkpoint and trim when the disk is nearly full.");
DEFINE_uint64(checkpoint_commands, Defaults().checkpoints.every_commands,
              "A group takes a checkpoint after about this many commands.");
DEFINE_string(checkpoint_bytes, InMib(Defaults().checkpoints.every_bytes),
              "A group takes a checkpoint after about this much log.");
DEFINE_string(retain_bytes, InMib(Defaults().checkpoints.retain_bytes),
              "How much log a group keeps before its checkpoint.");
DEFINE_string(log_budget, InMib(Defaults().checkpoints.log_budget_bytes),
              "While the log is larger, the groups that pin its oldest files checkpoint and trim.");
DEFINE_int32(max_concurrent_checkpoints, Defaults().checkpoints.max_concurrent,
             "How many checkpoints are written at once, and how many are received.");
DEFINE_string(transfer_rate, InMib(Defaults().checkpoints.transfer_bytes_per_second),
              "How much of checkpoints this node receives in a second.");
DEFINE_uint32(transfer_timeout_ms, Defaults().checkpoints.transfer_timeout.count(),
              "How long the log is kept for a replica that falls silent while it catches up.");
DEFINE_string(max_pinned_bytes, InMib(Defaults().checkpoints.max_pinned_bytes),
              "How far over --log_budget the log is kept for replicas that are catching up.");
DEFINE_string(scrub_rate, InMib(Defaults().scrub_bytes_per_second),
              "How much of its log and checkpoints the node checks in a second. 0 turns that off.");
DEFINE_uint32(scrub_interval_ms, Defaults().scrub_interval.count(),
              "The time between two passes of that check.");
DEFINE_uint32(digest_interval_ms, Defaults().digest_interval.count(),
              "How often the replicas of a busy group compare their states. 0 turns that off.");
DEFINE_uint32(replicas, Defaults().replicas,
              "The voters of each group. The cluster then spreads its groups over its nodes, and "
              "replaces dead nodes. 0 moves nothing unasked.");
DEFINE_string(zone, "",
              "What fails together with this node, such as its rack. A group's voters are spread "
              "over zones.");
DEFINE_uint64(replace_after_ms, Defaults().replace_after.count(),
              "With --replicas, those of a node that is silent for so long are made elsewhere.");
DEFINE_int32(max_moves, Defaults().max_moves,
             "How many replicas move to or from one node at a time.");
DEFINE_int32(worker_threads, Defaults().worker_threads,
             "Threads that run state machines and callbacks.");
DEFINE_uint32(slow_sync_warning_ms, Defaults().slow_sync_warning.count(),
              "A sync that takes longer is logged as a warning.");
DEFINE_bool(unsafe_disable_sync, Defaults().unsafe_disable_sync,
            "Skips every sync. A power cut can then lose writes and leave replicas that disagree.");
DEFINE_string(log_level, "info",
              "The least that is logged: debug, info, warning or error. Unless it is given, a "
              "program without a logger logs only warnings and errors.");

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

bool Given(const std::string& flag) {
  return !gflags::GetCommandLineFlagInfoOrDie(flag.c_str()).is_default;
}

template <typename Field>
Status ReadSize(const std::string& flag, std::string_view text, Field& field) {
  const Result<std::uint64_t> bytes = ParseSize(text);
  if (!bytes.ok()) return Invalid("--" + flag + ": " + bytes.status().message());
  field = bytes.value();
  return Status::Ok();
}

Status ReadRate(const std::string& flag, std::string_view text, std::uint64_t& field) {
  text = Trim(text);
  if (text.ends_with("/s")) text.remove_suffix(2);
  return ReadSize(flag, text, field);
}

// For a size that also has a flag in MiB.
Status ReadEither(const std::string& flag, std::string_view text, const std::string& mib_flag,
                  std::size_t mib, std::size_t& field) {
  if (!Given(mib_flag)) return ReadSize(flag, text, field);
  if (Given(flag))
    return Invalid("--" + flag + " and --" + mib_flag + " are one setting; give one");
  field = mib << 20;
  return Status::Ok();
}

Status ReadSizes(Options& options) {
  Checkpoints& checkpoints = options.checkpoints;
  for (const Status& status : {
           ReadEither("memory_budget", FLAGS_memory_budget, "memory_budget_mib",
                      FLAGS_memory_budget_mib, options.memory_budget_bytes),
           ReadEither("segment_size", FLAGS_segment_size, "segment_mib", FLAGS_segment_mib,
                      options.segment_bytes),
           ReadSize("disk_reserve", FLAGS_disk_reserve, options.disk_reserve_bytes),
           ReadSize("checkpoint_bytes", FLAGS_checkpoint_bytes, checkpoints.every_bytes),
           ReadSize("retain_bytes", FLAGS_retain_bytes, checkpoints.retain_bytes),
           ReadSize("log_budget", FLAGS_log_budget, checkpoints.log_budget_bytes),
           ReadRate("transfer_rate", FLAGS_transfer_rate, checkpoints.transfer_bytes_per_second),
           ReadRate("scrub_rate", FLAGS_scrub_rate, options.scrub_bytes_per_second),
           ReadSize("max_pinned_bytes", FLAGS_max_pinned_bytes, checkpoints.max_pinned_bytes),
       }) {
    if (!status.ok()) return status;
  }
  return Status::Ok();
}

Status ReadTls(Tls& tls) {
  tls.certificate_file = Trim(FLAGS_tls_certificate);
  tls.key_file = Trim(FLAGS_tls_key);
  tls.ca_file = Trim(FLAGS_tls_ca);
  std::string missing;
  bool any = false;
  for (const auto& [flag, path] :
       {std::pair<std::string, std::string>("--tls_certificate", tls.certificate_file),
        {"--tls_key", tls.key_file},
        {"--tls_ca", tls.ca_file}}) {
    if (path.starts_with("~/")) {
      return Invalid(flag + " starts with a ~ that no shell has expanded; give the full path");
    }
    // An empty value is more likely an unset variable than a wish for plaintext.
    any = any || Given(flag.substr(2));
    if (path.empty()) missing += (missing.empty() ? "" : " and ") + flag;
  }
  return any && !missing.empty() ? Invalid("TLS also needs a file in " + missing) : Status::Ok();
}

Status ReadClusterKeyFile(std::string& path) {
  path = Trim(FLAGS_cluster_key_file);
  if (path.starts_with("~/")) {
    return Invalid(
        "--cluster_key_file starts with a ~ that no shell has expanded; give the full path");
  }
  if (path.empty() && Given("cluster_key_file")) return Invalid("--cluster_key_file names no file");
  return Status::Ok();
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
  options.join = FLAGS_join;
  options.auto_readmit = FLAGS_auto_readmit;
  options.data_dir = data_dir;
  options.group_count = FLAGS_groups;
  options.cluster_name = Trim(FLAGS_cluster_name);
  options.listen_address = Trim(FLAGS_peer_listen);
  if (Status tls = ReadTls(options.tls); !tls.ok()) return tls;
  if (Status key = ReadClusterKeyFile(options.cluster_key_file); !key.ok()) return key;
  options.insecure_network = FLAGS_insecure_network;
  options.master_priority = FLAGS_master_priority;
  options.balance_masters = FLAGS_balance_masters;
  options.lease = std::chrono::milliseconds(FLAGS_lease_ms);
  if (Status sizes = ReadSizes(options); !sizes.ok()) return sizes;
  options.checkpoints.every_commands = FLAGS_checkpoint_commands;
  options.checkpoints.max_concurrent = FLAGS_max_concurrent_checkpoints;
  options.checkpoints.transfer_timeout = std::chrono::milliseconds(FLAGS_transfer_timeout_ms);
  options.scrub_interval = std::chrono::milliseconds(FLAGS_scrub_interval_ms);
  options.digest_interval = std::chrono::milliseconds(FLAGS_digest_interval_ms);
  options.replicas = FLAGS_replicas;
  options.zone = FLAGS_zone;
  options.replace_after = std::chrono::milliseconds(FLAGS_replace_after_ms);
  options.max_moves = FLAGS_max_moves;
  options.worker_threads = FLAGS_worker_threads;
  options.slow_sync_warning = std::chrono::milliseconds(FLAGS_slow_sync_warning_ms);
  options.unsafe_disable_sync = FLAGS_unsafe_disable_sync;
  options.log_level = log_level.value();
  // Without a logger, kInfo would pass for the default, and count as kWarning.
  if (Given("log_level") && options.log_level == LogLevel::kInfo) {
    options.logger = NewStandardErrorLogger();
  }
  return options;
}

}  // namespace synod
