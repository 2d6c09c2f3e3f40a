// What a group needs of its node.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/budget.h"
#include "base/reporter.h"
#include "base/runtime.h"
#include "group/gate.h"
#include "group/messages.h"
#include "group/notifier.h"
#include "group/support.h"
#include "instance/context.h"
#include "synod/events.h"
#include "synod/options.h"

namespace synod {

// Chosen values from the log, starting at `from`.
struct Page {
  NodeId reader;  // A peer that fetches, or this node for its own state machines.
  InstanceId from = 0;
  Result<std::vector<Value>> values;
};

// The node's loop runs one group at a time, in rounds. What the groups of a round send leaves
// together at its end, and what they store shares one write.
class GroupHost {
 public:
  virtual ~GroupHost() = default;

  // Any thread, with no lock held: these may run a round. Both have the group run soon. The second
  // may leave that to the round in which proposals are next allowed.
  virtual void Wake(GroupId group) = 0;
  virtual void WakeToPropose(GroupId group) = 0;

  // The rest is for a group that the loop is running.
  virtual void Send(GroupId group, NodeId to, GroupMessage message) = 0;

  // Carries out the writes, withdrawals and release. Answers with Group::OnSynced.
  virtual void Apply(GroupId group, Output& output) = 0;

  // Reads one page that ends at `last` or before. Answers with Group::OnPage, or for a peer
  // perhaps not at all.
  virtual void ReadPage(GroupId group, NodeId reader, InstanceId from, InstanceId last) = 0;

  // Whether this round takes more new values. If not, the group is run again in one that does.
  virtual bool MayPropose(GroupId group) = 0;
  virtual void CountProposed(std::size_t bytes) = 0;

  // The number of a heartbeat that has not been sent yet.
  virtual std::uint64_t NextHeartbeat() const = 0;

  // Hurries that heartbeat, and runs the group again when an answer comes.
  virtual void AwaitHeartbeat(GroupId group, std::uint64_t heartbeat) = 0;

  virtual void Publish(const Event& event) = 0;
};

// What all the groups of a node share. It outlives them.
struct GroupContext {
  GroupHost& host;
  const PeerView& peers;
  const Support& support;
  const Clock& clock;
  Executor& workers;
  Notifier& notifier;
  Reporter reporter;

  ProtocolSettings settings;
  Limits limits;
  std::size_t batch_bytes;

  Budget calls;      // Proposals and reads made on this node.
  Budget forwarded;  // Runs from other nodes that wait for a batch.
  Budget deferred;   // Accepts that came too early.
  Budget chosen;     // Values that wait for their state machines.

  Gate elections;
  Gate fetches;
  Gate replays;

  Output output{};  // Empty whenever no group is running.
  std::atomic<bool> halted = false;
};

}  // namespace synod
