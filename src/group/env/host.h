// What a group needs of its node.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/budget.h"
#include "base/meter.h"
#include "base/reporter.h"
#include "base/runtime.h"
#include "base/serial_executor.h"
#include "group/env/concurrency_limiter.h"
#include "group/env/lease_grants.h"
#include "group/env/live_settings.h"
#include "group/env/notifier.h"
#include "group/env/peer_clocks.h"
#include "group/env/repair_counter.h"
#include "group/env/software_table.h"
#include "group/env/throttle.h"
#include "group/format/batch.h"
#include "group/format/checkpoint.h"
#include "group/format/messages.h"
#include "instance/context.h"
#include "synod/events.h"
#include "synod/options.h"

namespace synod {

class Group;

// Keeps a destroyed group from being freed while the node runs. Whatever uses a group or a part of
// one off the loop, such as a task that captures `this`, must hold a pin.
using GroupPin = std::shared_ptr<Group>;

using StateMachines = std::map<Smid, std::unique_ptr<StateMachine>>;

using PageDone = Function<void(Result<std::vector<Value>>)>;

// What a group needs to know of the other nodes beyond what the protocol does.
class NodeView : public PeerView {
 public:
  // The start from which `node` was last heard.
  virtual StartId StartOf(NodeId node) const = 0;

  // Whether both it and this node have Options::auto_readmit.
  virtual bool MayReadmit(NodeId node) const = 0;

  // For messages. Each is empty if there is nothing to say, and else starts with ": ".
  virtual std::string WhyIgnored(NodeId node) const = 0;
  virtual std::string WhyNotFounded() const = 0;
};

// Groups made at run time have ids in this range. Higher ones name the node's own records.
inline constexpr GroupId kFirstCreatedGroup{std::uint64_t{2} << 62};
inline constexpr GroupId kLastCreatedGroup{(std::uint64_t{3} << 62) - 1};

// Whether a group's on-disk state machines are known to have their data from this log's cluster.
enum class Vetting : std::uint8_t { kNotBegun, kPending, kDone };

// What a replica remembers of its own state across restarts.
struct StateRecord {
  // The state is known not to hold the first so many of Membership::skipped.
  std::uint64_t honored_skips = 0;

  // Why the state is wrong, and must neither be used nor changed until it is rebuilt. Or empty.
  std::string quarantine{};
};

// The node's loop runs one group at a time, in rounds. What the groups of a round send leaves
// together at its end, and what they store shares one write.
class GroupHost {
 public:
  virtual ~GroupHost() = default;

  // From the group's turn, or while another pin is held.
  virtual GroupPin Pin(GroupId group) const = 0;

  // Any thread, with no lock held: these may run a round. Both have the group run soon. The second
  // may leave that to the round in which proposals are next allowed.
  virtual void Wake(GroupId group) = 0;
  virtual void WakeToPropose(GroupId group) = 0;

  // Likewise. `task` runs in the group's next turn, unless the node halts first.
  virtual void Post(GroupId group, Task task) = 0;

  // Calls the factories. On the executor `transfers` only.
  virtual Result<StateMachines> MakeStateMachines(GroupId group) const = 0;

  // The rest is for a group that the loop is running.
  virtual void Send(GroupId group, NodeId to, GroupMessage message) = 0;

  // Carries out the writes, withdrawals and release. Answers with Group::OnSynced.
  virtual void Apply(GroupId group, Output& output) = 0;

  // These are stored with the round's other writes, in order. `on_synced` runs in the group's turn.
  virtual void SaveCheckpoint(GroupId group, const CheckpointRecord& record, Task on_synced) = 0;
  virtual void SaveTrim(GroupId group, InstanceId through) = 0;
  virtual void SaveChosen(GroupId group, InstanceId from, std::vector<Value> values,
                          Task on_synced) = 0;
  virtual void SaveBase(GroupId group, const Mark& mark) = 0;  // Of a checkpoint from a peer.
  virtual void SaveVetting(GroupId group, Vetting vetting, Task on_synced) = 0;
  virtual void SaveStateRecord(GroupId group, const StateRecord& record, Task on_synced) = 0;

  // Reads a page of one or more values, ending at `last` or before. `done` runs in the group's
  // turn. If the first is damaged, it fails with Corruption and the group is told to repair that.
  virtual void ReadPage(GroupId group, InstanceId from, InstanceId last, PageDone done) = 0;

  // Whether this round takes more new values. If not, the group is run again in one that does.
  virtual bool MayPropose(GroupId group) = 0;
  // `calls` is how many of the values were proposed through this node.
  virtual void CountProposed(GroupId group, std::size_t bytes, std::size_t calls) = 0;

  // The number of a heartbeat that has not been sent yet.
  virtual std::uint64_t NextHeartbeat() const = 0;

  // Hurries that heartbeat, and runs the group again when an answer comes.
  virtual void AwaitHeartbeat(GroupId group, std::uint64_t heartbeat) = 0;

  // The group's members, which include this node, and the former ones that it still needs. Null
  // once this node is no member.
  virtual void SetQuorum(GroupId group, const Membership* membership, bool with_former) = 0;

  // Any thread, with no lock held. The node takes no more part, even after a restart: the group has
  // shown its directory to be an old copy, or to belong to another history.
  virtual void ReportOldCopy(std::string why) = 0;
  virtual void ReportFork(std::string why) = 0;

  virtual void Publish(const Event& event) = 0;  // Any thread.
};

// What all the groups of a node share. It outlives them.
struct GroupContext {
  GroupHost& host;
  const NodeView& peers;
  const LeaseGrants& grants;
  const SoftwareTable& software;
  const PeerClocks& peer_clocks;
  const Clock& clock;
  FileSystem& files;
  Executor& workers;
  Executor& snapshots;
  Executor& transfers;
  Notifier& notifier;
  Reporter reporter;
  Meter meter;
  RepairCounter& repairs;
  SerialExecutor digests;

  ProtocolSettings settings;
  LiveSettings live;
  Checkpoints checkpoint_settings;  // As at the start.
  Duration digest_interval;
  std::string checkpoint_directory;
  std::size_t batch_bytes;
  std::uint64_t seed;
  std::uint64_t max_copy_bytes;    // As in Tuning.
  std::uint64_t disk_floor_bytes;  // A copy for a transfer leaves this much of the disk free.
  bool log_was_set_aside;          // The data directory has had another log.

  Budget calls;      // Proposals and reads made on this node.
  Budget forwarded;  // Runs from other nodes that wait for a batch.
  Budget deferred;   // Accepts that came too early.
  Budget unchosen;   // What this node has proposed as master.
  Budget chosen;     // Values that wait for their state machines.
  Budget pages;      // Pages and blocks that are being read for peers.
  Budget answers;    // Pages of the log that wait for their callbacks.

  ConcurrencyLimiter elections;
  ConcurrencyLimiter readmissions;
  ConcurrencyLimiter fetches;
  ConcurrencyLimiter replays;
  ConcurrencyLimiter checkpoints;
  ConcurrencyLimiter receptions;
  ConcurrencyLimiter streams;
  ConcurrencyLimiter value_repairs;
  Throttle throttle;  // Of the checkpoints received.

  // Set by the loop.
  bool disk_full = false;
  bool disk_tight = false;                       // A little more log would make it full.
  std::uint64_t cluster_id = 0;                  // Zero until it is known.
  bool founder = false;                          // The cluster began with this data directory.
  std::vector<std::uint64_t> former_clusters{};  // Those on whose log it was refounded.

  // Kept by the groups.
  std::uint64_t pinned_bytes = 0;                   // Of log that peers still need.
  std::multiset<std::uint64_t> checkpoint_sizes{};  // The room that their next ones may take.
  std::size_t groups_led = 0;
  int groups_recovering = 0;  // In which this node has a place that it cannot fill yet.
  int groups_damaged = 0;     // In which it has a place, and damage to repair.
  int groups_leaving = 0;     // From which it was removed, and whose new members still need it.
  int groups_behind = 0;      // In which it has to fetch values, or has no master to tell it so.

  Output output{};  // Empty whenever no group is running.
  std::atomic<bool> trimming_paused = false;
  std::atomic<bool> halted = false;
};

inline std::uint64_t CheckpointBlockBytes(const ProtocolSettings& settings) {
  return std::max<std::uint64_t>(settings.page_bytes, 64);
}

// Why a call is refused when GroupContext::calls has no room for it.
inline Status CallsOverBudget() {
  return {StatusCode::kOverBudget, "pending calls fill the node's memory budget"};
}

}  // namespace synod
