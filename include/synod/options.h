// The settings of a node and of each call. Later releases add fields at the end, with defaults.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "synod/extension.h"
#include "synod/logger.h"
#include "synod/members.h"
#include "synod/metrics.h"
#include "synod/state_machine.h"
#include "synod/types.h"

namespace synod {

struct Member {
  NodeId id;
  std::string address;  // "host:port", "1.2.3.4:port" or "[::1]:port".
};

// When a group refuses or delays the proposals made on this node.
struct Limits {
  // The largest value or query. At most 64 MiB.
  std::size_t max_value_bytes = std::size_t{16} << 20;

  // Proposals wait their turn while this much is sent but not yet executed here.
  std::size_t max_in_flight_bytes = std::size_t{8} << 20;

  // A proposal is refused while this many wait their turn.
  std::size_t max_waiters = 65536;

  // A proposal is refused while the group has a master and an earlier one has taken this long.
  std::chrono::milliseconds max_wait{3000};
};

// When groups save their state, and how much of the log they keep.
struct Checkpoints {
  // A group takes one after about this many commands or bytes of log, but not before it has written
  // half as much log as its last checkpoint holds.
  std::uint64_t every_commands = 1'000'000;
  std::uint64_t every_bytes = std::uint64_t{64} << 20;

  // How much of its log a group keeps before its checkpoint, for replicas that lag and for ReadLog.
  std::uint64_t retain_bytes = std::uint64_t{64} << 20;

  // While the node's log is larger, the groups that pin its oldest files take a checkpoint and
  // trim, whatever the settings above.
  std::uint64_t log_budget_bytes = std::uint64_t{1} << 30;

  // How many are written at once on this node, and how many are received.
  int max_concurrent = 2;

  // How fast this node receives checkpoints, for all groups together.
  std::uint64_t transfer_bytes_per_second = std::uint64_t{200} << 20;

  // The log that a replica needs to catch up is kept until that replica has been silent for
  // `transfer_timeout`, or such log amounts to `max_pinned_bytes` in all the node's groups.
  std::chrono::milliseconds transfer_timeout{30'000};
  std::uint64_t max_pinned_bytes = std::uint64_t{1} << 30;
};

// How long and how many of ProposeOptions::request_id a group remembers, with their results. Each
// proposal carries the values of the node that it is made on, so every replica judges alike.
struct RequestIds {
  // From the command's time, or from ProposeOptions::first_tried if that is later.
  std::chrono::milliseconds keep = std::chrono::minutes(10);

  // Per group, with 200 bytes counted beside each id and result. A group that holds this much
  // refuses new ids. Results that are still being computed can take it further.
  std::uint64_t max_bytes = std::uint64_t{64} << 20;
};

inline constexpr std::size_t kMaxRequestIdBytes = 256;

// What can be changed while a node runs.
struct Settings {
  Limits limits;
  std::uint64_t retain_bytes = Checkpoints().retain_bytes;
  LogLevel log_level = LogLevel::kInfo;
};

// Mutual TLS between nodes: all three PEM files, on every node, or none. docs/tls.md says how a
// certificate names its node. Destroy such a node before the process exits: OpenSSL cleans itself
// up then.
struct Tls {
  std::string certificate_file;  // This node's, and then any intermediate ones.
  std::string key_file;
  std::string ca_file;  // The authorities that sign the certificates of nodes.
};

// These are in synod/transport.h and synod/log_storage.h. A factory is called during PNode::Start.
class Transport;
struct TransportOptions;
using TransportFactory = std::function<Result<std::unique_ptr<Transport>>(const TransportOptions&)>;
class LogStorage;
struct LogStorageOptions;
using LogStorageFactory =
    std::function<Result<std::unique_ptr<LogStorage>>(const LogStorageOptions&)>;

// Called for each group that this node holds, one call at a time: during PNode::Start on the
// calling thread, and on one of the node's threads for a group that arrives later. Null means that
// the group has no state machine of this SMID. It must decide that in the same way on every node.
// If it throws, Start fails, or a group that arrives later stops on this node. The node keeps it.
//
// It is called again, after the group's state machines have been destroyed, when a group that has
// stopped is reloaded (see docs/releases.md), for OnDiskStateMachine::DeleteFiles, and when a group
// returns. The new object must start as it would after a crash.
using StateMachineFactory = std::function<std::unique_ptr<StateMachine>(GroupId)>;

struct StateMachineEntry {
  Smid smid;
  StateMachineFactory factory;
};

struct Options {
  // Not zero, and one of `members`.
  NodeId node_id;

  // The founding members, with the same ids on every node. The first start of a cluster waits
  // until all of them have met. From then on this only says where nodes are: they learn of the
  // others from each other, and members change by calls or by placement. At most 64.
  std::vector<Member> members;

  // This node is new to a cluster that exists, and never founds one. `members` lists it and at
  // least one node of that cluster. It holds no group until it is added to one or is given some.
  bool join = false;

  // A member whose data directory was wiped or damaged gets its place back by itself, if this is
  // set both there and on the group's master. If it is not set, damage that cannot be repaired
  // makes Start fail.
  bool auto_readmit = true;

  // Where this node listens, if not at its address in `members`: behind NAT, say, or on all
  // interfaces. Any address may change between starts.
  std::string listen_address;

  // Created if missing. It belongs to this node alone.
  std::string data_dir;

  // The fixed groups, 0 to group_count - 1. The same on every node, for the life of the cluster.
  std::uint64_t group_count = 1;

  // Nodes connect only to nodes with the same name.
  std::string cluster_name = "synod";

  // How long a silent master keeps its groups. Heartbeats go out ten times per lease.
  std::chrono::milliseconds lease{1000};

  // Groups go to the nodes that have the highest priority among those that are up. Zero means
  // never.
  std::uint32_t master_priority = 1;

  // Whether this node hands a group back when a node that should lead it has been up for a while.
  bool balance_masters = true;

  Limits limits;
  Checkpoints checkpoints;

  // Bounds the node's queues, caches and catch-up, for all groups together.
  // State machines are not counted.
  std::size_t memory_budget_bytes = std::size_t{512} << 20;

  // Threads that run Execute, reads and their callbacks, for all groups. A slow callback delays its
  // group.
  int worker_threads = 4;

  // The size of each log file.
  std::size_t segment_bytes = std::size_t{64} << 20;

  // Disk space that the node holds back, and frees to checkpoint and trim when the disk is nearly
  // full. It refuses proposals while less than this, one log file and its largest checkpoint are
  // free beside it.
  std::uint64_t disk_reserve_bytes = std::uint64_t{64} << 20;

  // A sync that takes longer is logged as a warning.
  std::chrono::milliseconds slow_sync_warning{500};

  // Skips the sync of each write. A power cut can then lose acknowledged values, and can leave
  // replicas that disagree.
  bool unsafe_disable_sync = false;

  // Null stands for standard error, and makes the default level, kInfo, count as kWarning.
  // SetSettings can choose any level, and NewStandardErrorLogger gives kInfo from the start.
  std::shared_ptr<Logger> logger;
  LogLevel log_level = LogLevel::kInfo;

  std::vector<StateMachineEntry> state_machines;

  // Certificates, in place of `cluster_key_file`. A node that has both accepts a peer with either.
  Tls tls{};

  // Null measures nothing. One object serves one node.
  std::shared_ptr<Metrics> metrics{};

  // Null means the built-in ones: TCP, and log files in `data_dir`.
  TransportFactory transport{};
  LogStorageFactory log_storage{};

  // The node reads its log and checkpoints in the background, to find and repair damage before the
  // data is needed. A pass begins at the start and then after each interval. A zero rate turns it
  // off.
  std::uint64_t scrub_bytes_per_second = std::uint64_t{4} << 20;
  std::chrono::milliseconds scrub_interval = std::chrono::hours(1);

  // Holds a secret that all nodes share, which authenticates and encrypts their connections.
  // docs/tls.md says how to make, introduce and rotate it.
  std::string cluster_key_file{};

  // Without this, Start fails if the built-in transport would listen beyond loopback with neither
  // `cluster_key_file` nor `tls`. With it, whoever reaches the port can read and change every
  // group: a node that has a key then also talks to peers without one. With `tls` it is ignored.
  bool insecure_network = false;

  // Of the program that embeds this node. Nodes tell each other theirs, and their SMIDs. See
  // ProposeOptions::min_application_version.
  std::uint64_t application_version = 0;

  // The replicas of a group compare their digests about this long after a command, and at most so
  // often. Zero leaves it to PNode::CompareReplicas.
  std::chrono::milliseconds digest_interval = std::chrono::minutes(10);

  // How many voters each group should have. The cluster then spreads its groups over its nodes and
  // zones, and replaces dead nodes: see docs/placement.md. Zero moves nothing unasked. The cluster
  // takes a value for this or for `replace_after` once every node that holds a group has it.
  std::uint32_t replicas = 0;

  // A group's voters are spread over zones: racks, rooms or whatever fails together. At most 63
  // bytes.
  std::string zone{};

  // The replicas of a node that has been silent for so long are made elsewhere.
  std::chrono::milliseconds replace_after = std::chrono::minutes(10);

  // How many replicas move to or from one node at a time, while this node leads group 0.
  int max_moves = 8;

  RequestIds request_ids{};

  // Plugins add these. They start in this order, and stop in reverse.
  std::vector<ExtensionFactory> extensions;

  void RegisterStateMachine(Smid smid, StateMachineFactory factory) {
    state_machines.push_back({smid, std::move(factory)});
  }
};

struct ProposeOptions {
  // The call's deadline, counted from when it is made.
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);

  // Passed to Execute on this node as Command::context. Never used after the call has ended.
  // With one, the call needs a replica of the group on this node.
  void* context = nullptr;

  // Execute only if the group's term is still this one; otherwise fail with TermChanged.
  std::optional<Term> if_term{};

  // Fail with NotUpgraded, before anything is sent, unless each member of the group has last
  // reported this Options::application_version or a later one. It is logged with the command:
  // a replica with an earlier version stops there, and such a node can no longer join the group.
  std::uint64_t min_application_version = 0;

  // Of all the proposals to a group with this id, through whichever nodes, only the first is
  // executed, and the others get its receipt. That holds within RequestIds. Empty means none.
  std::string request_id{};

  // When the caller first proposed under `request_id`. Give the same time with each try, the first
  // too. A try that comes too late to be told from the first then ends as unknown, with TooLate,
  // and is not executed.
  std::optional<std::chrono::system_clock::time_point> first_tried{};
};

enum class Consistency : std::uint8_t {
  // Sees every proposal that succeeded before the read began. Trusts no clock.
  kLinearizable,

  // The same while clocks keep to the stated drift. A master answers without a round trip; any
  // other node reads as with kLinearizable.
  kLease,

  // Whatever this node has executed, which may be stale. Needs a replica here, and no other node.
  kLocal,
};

struct ReadOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
  Consistency consistency = Consistency::kLinearizable;

  // Also waits until the replica has executed this position, such as one from a Receipt.
  Position at_least{};
};

struct ReadLogOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);

  // The page ends with the instance that brings its values to this size, or earlier.
  std::size_t max_bytes = std::size_t{1} << 20;
};

struct WaitOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);

  // Also waits until this node is as current as a read of this kind would be.
  Consistency consistency = Consistency::kLocal;
};

struct CheckpointOptions {
  // The checkpoint goes on after the call has timed out.
  std::chrono::nanoseconds timeout = std::chrono::minutes(10);
};

struct MasterOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
};

struct ChangeOptions {
  // It includes the time that a new member takes to catch up.
  std::chrono::nanoseconds timeout = std::chrono::minutes(1);

  // Change only from this GroupMembers::version; otherwise fail with VersionChanged.
  std::optional<std::uint64_t> if_version{};

  // Go ahead even if that leaves no reachable majority, or a new voter has not caught up. The group
  // may then serve nobody until more of its voters are back. It still takes the present majority.
  bool force = false;
};

struct ChangeAllOptions {
  std::chrono::nanoseconds timeout = std::chrono::minutes(10);  // For all the groups together.
  bool force = false;

  // Told after each group, like a callback, one call at a time.
  std::function<void(const ChangeProgress&)> on_progress{};
};

struct CreateOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
};

struct DestroyOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
};

struct BackupProgress {
  std::uint64_t groups_done = 0;
  std::uint64_t groups = 0;
  std::uint64_t bytes = 0;  // Copied so far.
};

struct BackupOptions {
  std::chrono::nanoseconds timeout = std::chrono::hours(24);  // For all the groups together.

  // Told as the copy grows, like a callback, one call at a time.
  std::function<void(const BackupProgress&)> on_progress{};
};

struct RebuildOptions {
  // The replica executes nothing meanwhile. After a timeout it goes on with the state that it had.
  std::chrono::nanoseconds timeout = std::chrono::hours(1);
};

struct SkipOptions {
  std::chrono::nanoseconds timeout = std::chrono::minutes(1);

  // Go ahead without the members that are down, or stuck before the command. One that has executed
  // it stops when it returns, until it is rebuilt.
  bool force = false;
};

struct CompareOptions {
  std::chrono::nanoseconds timeout = std::chrono::minutes(10);
};

struct LocateOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
};

struct ClusterStatusOptions {
  // A node that has not answered by then is shown as such.
  std::chrono::nanoseconds timeout = std::chrono::seconds(5);
};

struct PlacementOptions {
  std::chrono::nanoseconds timeout = std::chrono::seconds(10);
};

struct DecommissionOptions {
  std::chrono::nanoseconds timeout = std::chrono::hours(24);  // The moves go on after it.

  // Told as groups leave the node, like a callback, one call at a time.
  std::function<void(const ChangeProgress&)> on_progress{};
};

struct DrainOptions {
  std::chrono::nanoseconds timeout = std::chrono::minutes(1);

  // Gives the node its Options::master_priority back instead, and waits for no group.
  bool undo = false;

  // Told as groups get other masters, like a callback, one call at a time.
  std::function<void(const ChangeProgress&)> on_progress{};
};

struct DropOptions {
  std::chrono::nanoseconds timeout = std::chrono::minutes(1);
};

struct TrustOptions {};
struct TellOptions {};
struct SettingsOptions {};
struct ReloadOptions {};
struct PriorityOptions {};
struct TrimOptions {};
struct StatusOptions {};
struct SubscribeOptions {};
struct UnsubscribeOptions {};

struct StopOptions {
  // How long to wait, at most, for its groups to be handed over. That takes milliseconds, or a
  // tenth of a lease if a peer does not answer.
  std::chrono::nanoseconds hand_over_timeout = std::chrono::seconds(1);
};

}  // namespace synod
