#pragma once

#include <cstddef>
#include <cstdint>

#include "group/env/heartbeats.h"
#include "node/control/node_control.h"
#include "node/loop/group_list.h"
#include "node/loop/run_queue.h"

namespace synod {

// Joins a loop's groups to the node's heartbeats. Loop only.
class GroupHeartbeats final : public Heartbeats {
 public:
  // The references must outlive it.
  GroupHeartbeats(std::size_t fixed_groups, NodeControl& control, RunQueue& run_queue)
      : liveness_(control.peers.liveness()),
        quorums_(control.quorums),
        status_(control.status),
        run_queue_(run_queue),
        waiting_(fixed_groups) {}

  std::uint64_t NextHeartbeat() const override { return liveness_.next_heartbeat(); }

  void AwaitHeartbeat(GroupId group, std::uint64_t heartbeat) override {
    liveness_.HurryHeartbeat(group, heartbeat);
    waiting_.Add(group);
  }

  void Withdraw(NodeId master) override { liveness_.Withdraw(master); }

  void AnnounceRelease(GroupId group, const Ballot& ballot, const Successor& successor) override {
    liveness_.AddRelease({group, ballot, successor});
  }

  void Invite(NodeId node) override { liveness_.Invite(node); }

  void SetQuorum(GroupId group, const Membership* membership, bool with_former) override {
    quorums_.Set(group, membership, with_former);
    status_.Invalidate();
  }

  // A peer has answered a heartbeat.
  void OnReply() {
    waiting_.Drain([this](GroupId group) { run_queue_.Add(group, Turn::kFull); });
  }

 private:
  Liveness& liveness_;
  QuorumIndex& quorums_;
  SnapshotPublisher& status_;
  RunQueue& run_queue_;
  GroupList waiting_;  // For the answer to a heartbeat.
};

}  // namespace synod
