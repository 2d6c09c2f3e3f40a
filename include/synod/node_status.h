// What a node says about itself and its groups. Later releases add fields at the end.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "synod/digest.h"
#include "synod/export.h"
#include "synod/members.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// Why a group's log is not trimmed further. Later releases may add reasons.
enum class LogPin : std::uint8_t {
  kCheckpoint,        // It is trimmed up to its last checkpoint, if it has one.
  kRetention,         // Checkpoints::retain_bytes
  kPaused,            // PNode::PauseTrimming
  kPeer,              // A replica is catching up.
  kNoSnapshots,       // A state machine does not implement TakeSnapshot.
  kCheckpointFailed,  // The last attempt failed, and will be repeated.
  kStopped,           // The group has stopped on this node.
};

// The reason's name, such as "no_snapshots".
SYNOD_EXPORT std::string_view ToString(LogPin pin);

// Another member of a group, as the group's master sees it.
struct ReplicaStatus {
  NodeId node;
  std::uint64_t durable_instance = 0;  // As it last reported.
  std::uint64_t lag_instances = 0;     // The chosen instances after that one.
};

// One group as this node sees it.
struct GroupStatus {
  NodeId master;  // Zero, like `term`, while no master is known.
  Term term;
  std::uint64_t chosen_instance = 0;
  std::uint64_t executed_instance = 0;

  // Why the group has stopped here, its state machine is being retried, or this node is no member.
  Status error;

  std::uint64_t checkpoint_instance = 0;  // A restart begins after this one.
  std::uint64_t trimmed_instance = 0;     // The log begins after this one.
  LogPin pin = LogPin::kCheckpoint;
  std::string pin_detail{};  // For people: which peer, which SMID or which error.

  GroupMembers members{};

  // This node has synced a value, or a checkpoint, for every instance through this one.
  std::uint64_t durable_instance = 0;

  std::vector<ReplicaStatus> replicas{};  // Sorted. Empty unless this node is the master.

  // The latest failure of the group's state machines or checkpoints on this node, even if it has
  // passed, and when it happened.
  Status last_error{};
  std::chrono::system_clock::time_point last_error_time{};

  // Damage that this replica has yet to repair, or a lost vote that keeps the group from electing a
  // master, with what it waits for.
  Status damage{};

  // The command that this replica cannot execute, until PNode::SkipCommand has taken it.
  std::optional<Position> failing_command{};
  std::vector<Position> skipped_commands{};  // Sorted.

  // Its state is known to be wrong, and only PNode::RebuildReplica ends its stop.
  bool quarantined = false;

  Comparison comparison{};  // The latest since the node started. Its position is zero until then.
  Status divergence{};      // Names the replicas that it shows to be diverged or disputed.
};

// Another node, as this one sees it.
struct PeerStatus {
  NodeId id;
  std::string address;  // Empty while it is not known.
  bool up = false;      // It answers heartbeats.

  // The rest is as it last reported.
  bool can_vote = false;  // Its disk works.
  bool disk_full = false;
  std::uint32_t master_priority = 0;
  bool disk_slow = false;
  std::string release{};  // Of Synod, such as "1.1". Empty until it has been heard.
  std::uint64_t application_version = 0;
  std::optional<std::vector<Smid>> smids{};  // Sorted. Release 1.0 does not report them.

  // How far its wall clock is ahead of this node's, if it answers and has said.
  std::optional<std::chrono::milliseconds> clock_offset{};

  // Unless it is up: for how long this node has not heard it. Empty if it has not since its start.
  std::optional<std::chrono::milliseconds> silent_for{};

  Status connection_error{};  // Unless it is up: as Transport::ConnectionError.
};

// What a node has repaired since it started.
struct Repairs {
  std::uint64_t values = 0;       // Chosen values, fetched from peers.
  std::uint64_t records = 0;      // Other parts of the log, from the node's own copies.
  std::uint64_t checkpoints = 0;  // Replaced by new ones.
  std::uint64_t replicas = 0;     // Rebuilt from peers' snapshots.
  std::string last{};             // The latest repair, for people.
};

// What protects a node's connections with its peers.
struct NetworkSecurity {
  bool certificates = false;        // Options::tls is in force.
  std::vector<std::string> keys{};  // The fingerprints of its cluster keys, in the file's order.
  bool accepts_plaintext = false;

  // The peers with which it has a connection under neither a key nor certificates. Sorted.
  std::vector<NodeId> plaintext_peers{};
};

struct NodeStatus {
  // NoSpace while the disk is nearly full, DeadlineExceeded while it is slow or has stalled, or the
  // error from which the log has not recovered yet.
  Status disk;

  std::uint64_t log_bytes = 0;  // On disk.

  // While the log is over its budget, the groups that keep its oldest files.
  std::vector<GroupId> pinning_groups;

  bool trimming_paused = false;

  // What the queues of calls, messages and chosen values hold of the memory budget.
  std::uint64_t queued_bytes = 0;

  // The log has failed for good. The next start sets it aside, once the others can do without it.
  bool restart_heals = false;

  // Each of these is OK, or says why not.
  Status live{};          // The protocol runs. If it does not, restart the process.
  Status ready{};         // Its disk works, and its groups keep up. Not all of them have failed.
  Status safe_to_stop{};  // Each of its groups has a majority of working voters without it.

  std::string cluster_name{};
  std::uint64_t cluster_id = 0;  // Zero until the cluster is founded or joined.
  std::string address{};
  std::uint32_t master_priority = 0;
  std::vector<PeerStatus> peers{};  // Sorted.

  std::string release{};  // Of Synod, such as "1.1".

  // Why the node takes no part with its data directory, if so. NotReady while peers have yet to
  // confirm it, NotMember if it is an old copy, Corruption if its log cannot be opened, and
  // ForeignDirectory once it has met another history.
  Status directory{};

  Repairs repairs{};
  std::uint64_t scrubs = 0;  // The passes over the log and checkpoints that have ended.

  std::uint64_t application_version = 0;
  std::vector<Smid> smids{};  // Sorted.

  // NotReady if this node's wall clock is far from the majority's, or if no majority agrees.
  Status clock{};

  std::uint64_t dropped_log_lines = 0;  // For which the Logger was too slow.

  std::optional<NetworkSecurity> security{};  // Empty if a custom transport does not say.
};

}  // namespace synod
