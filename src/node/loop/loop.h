#pragma once

#include <memory>
#include <string>
#include <vector>

#include "group/group_env.h"
#include "node/control/node_control.h"
#include "node/control/node_resources.h"
#include "node/groups/group_table.h"
#include "node/loop/group_heartbeats.h"
#include "node/loop/group_registry.h"
#include "node/loop/group_runner.h"
#include "node/loop/loop_inbox.h"
#include "node/loop/message_dispatcher.h"
#include "node/loop/proposal_hold.h"
#include "node/loop/round_admission.h"
#include "node/loop/run_queue.h"
#include "node/loop/scrubber.h"
#include "node/loop/write_batcher.h"
#include "storage/log.h"

namespace synod {

// Runs the protocol of many groups, in rounds. A round takes everything that has arrived, gives
// each group concerned one turn, sends one frame to each peer and makes one append to the log.
// Batches form by themselves: whatever arrives during one round's sync shares the next.
//
// It owns what belongs to its groups alone. What belongs to the whole node is in NodeResources and
// NodeControl. "Loop only" in a comment means: only within a round, on whichever thread runs it.
class Loop {
 public:
  // The references must outlive the loop.
  Loop(NodeResources& node, NodeControl& control, Log& log);

  // Any thread.
  LoopInbox& inbox() { return inbox_; }
  const GroupTable& groups() const { return groups_; }
  GroupRegistry& registry() { return registry_; }  // Which says what may be called when.

  const GroupEnv& env() const { return env_; }  // Its parts say which threads may use them.
  const LogIds& log_ids() const { return writer_.log_ids(); }

  // Before the first round. `guest` must last while rounds run.
  void Host(LoopGuest& guest) { guest_ = &guest; }

  // For the guest.
  MessageDispatcher& dispatcher() { return dispatcher_; }
  GroupRunner& runner() { return runner_; }

  // Any thread. The log has found a group's value damaged.
  void OnLogDamage(GroupId log, InstanceId instance, const Status& why);

  // Ends the rounds, gives up every group and tells the peers. Not from a round.
  void Halt();

 private:
  void MeasuredRound(LoopInbox::Work& work);
  void Round(LoopInbox::Work& work);
  void TakeUsage(const LogUsage& usage);
  void CheckDisk(Ticket synced, Time now);
  void ReceiveHeldVotes(Ticket synced, Time now);
  void TakeWork(LoopInbox::Work& work, Time now);
  void Receive(Envelope& envelope, Time now);
  void TakeSyncs(Ticket synced, Time now);
  bool TendNode(Time now);
  void TendRoster();
  void NoteDepartures();
  void SendFrames();
  void Write(Time now);
  void StartExecuting();
  void ReviewHold();

  NodeResources& node_;
  NodeControl& control_;
  Log& log_;

  RunQueue run_queue_;
  Limiters limiters_;  // Before the groups, which hold its permits.
  GroupTable groups_;
  GroupRunner runner_;
  ProposalHold hold_;
  RoundAdmission admission_;
  LoopInbox inbox_;
  WriteBatcher writer_;
  GroupHeartbeats heartbeats_;

  // For the groups.
  GroupSettings settings_;
  Output output_;
  const CallQueueEnv queue_env_;
  const CommitterEnv committer_env_;
  CommitterTable committers_;
  const GroupEnv env_;

  GroupRegistry registry_;
  MessageDispatcher dispatcher_;
  Scrubber scrubber_;

  LoopGuest* guest_ = nullptr;
  Time next_log_tick_{};
  std::vector<GroupId> finished_;  // These two are used within one round, and keep their memory.
  std::vector<Task> slices_;
};

}  // namespace synod
