#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "group/env/group_counts.h"
#include "group/env/lease_grants.h"
#include "group/env/messenger.h"
#include "group/env/peer_clocks.h"
#include "group/env/software_table.h"
#include "node/control/local_directory.h"
#include "node/control/node_resources.h"
#include "node/peers/frame_batcher.h"
#include "node/peers/liveness.h"
#include "node/peers/quorum_index.h"

namespace synod {

// This node's side of its links to the others: the frames that go out, the heartbeats, and what
// those have shown. Loop only, unless a method says otherwise.
class PeerLinks final : public MessageSink {
 public:
  // The references must outlive it.
  PeerLinks(NodeResources& node, LocalDirectory& directory, const QuorumIndex& quorums,
            RosterBook& roster);

  Liveness& liveness() { return liveness_; }
  const Liveness& liveness() const { return liveness_; }
  const LeaseGrants& grants() const { return grants_; }
  const SoftwareTable& software() const { return software_; }
  const PeerClocks& clocks() const { return clocks_; }

  void Send(NodeId to, GroupId group, std::uint64_t version, GroupMessage&& message) override {
    frames_.Send(to, group, version, std::move(message));
  }

  // Any thread. As Options::master_priority. A round must follow a change.
  std::uint32_t priority() const { return priority_; }
  void set_priority(std::uint32_t priority) { priority_ = priority; }

  // From now on the node wants to be master of no group. `done` runs at the end of the first round
  // in which it leads none.
  void HandOverAll(Task done);

  // A round calls the rest in this order.

  // Whether in some group a majority takes this node's frames fast enough to be sent new values.
  bool SomeMajorityKeepsUp() const;

  // Once the round's envelopes have been received. True if the NodeView has changed.
  bool Refresh(Time now);

  // Returns when there is next one to send.
  Time SendHeartbeats(const GroupCounts& counts, Time now);
  void Flush() { frames_.Flush(); }
  void EndRound(const GroupCounts& counts);

  // Once the loop has halted, and this node claims no lease any more.
  void SayGoodbye(Time now);

 private:
  const NodeId self_;
  DiskState& disk_;
  const QuorumIndex& quorums_;

  LeaseGrants grants_;
  SoftwareTable software_;
  FrameSender sender_;
  FrameBatcher frames_;
  PeerClocks clocks_;
  Liveness liveness_;

  std::atomic<std::uint32_t> priority_;
  bool leaving_ = false;  // HandOverAll has been called.
  Task on_handed_over_;
  std::vector<NodeId> full_peers_;  // As last told to `disk_`.
};

}  // namespace synod
