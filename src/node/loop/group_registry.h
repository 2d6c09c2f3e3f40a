#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "group/group_env.h"
#include "node/datadir/group_records.h"
#include "node/datadir/identity.h"
#include "node/groups/group_maker.h"
#include "node/groups/group_table.h"
#include "node/loop/departures.h"
#include "node/loop/group_runner.h"
#include "node/loop/loop_inbox.h"
#include "node/loop/write_batcher.h"
#include "node/peers/liveness.h"
#include "node/wire/envelope.h"

namespace synod {

// How groups come to a loop: from the log, from a caller and from other nodes. And how they
// leave it. Loop only, unless a method says otherwise.
class GroupRegistry {
 public:
  // All of these outlive it.
  struct Parts {
    const Identity& identity;
    Liveness& liveness;
    GroupTable& groups;
    GroupRunner& runner;
    LoopInbox& inbox;
    WriteBatcher& writer;
  };

  // The groups are built from `env`, which must outlive it too.
  GroupRegistry(const GroupEnv& env, const Parts& parts)
      : env_(env),
        parts_(parts),
        maker_(env.settings, env.services, env.peers),
        departures_(env, parts.inbox, parts.writer) {}

  Departures& departures() { return departures_; }

  // Before the loop starts, for each group of the log in order. Calls the factories.
  Status AddStored(const StoredGroup& stored);

  // Any thread. As PNode::CreateGroupAsync.
  void Create(const GroupMembers& members, GroupCallback done, Duration timeout);

  // In each round. Starts to make the created groups whose members are all up by now.
  void StartCreated(Time now);

  // `item` is for a group that this node does not hold. It may be an invitation to hold it.
  void OnStrayMessage(NodeId from, const Envelope::Item& item);

  // The node has learned who founded its cluster, and so who the fixed groups' first members are.
  void OnFounded();

  // Between turns. Frees those of `finished` that nothing uses any more.
  void Free(const std::vector<GroupId>& finished);

  // Once the loop has halted and the executors have stopped: ends every call.
  void Close(const Status& why);

 private:
  bool IsInvitation(GroupId group, const Membership& membership) const;
  Group& Install(const StoredGroup& stored, Result<StateMachines> machines);
  void StartArrival(GroupId group, Membership membership, bool creates);
  void FinishArrival(GroupId id, const Membership& membership, bool creates,
                     Result<StateMachines> machines);

  const GroupEnv& env_;
  const Parts parts_;
  GroupMaker maker_;
  Departures departures_;
  std::set<GroupId> arriving_;  // Their state machines are being made.
  std::uint64_t arrivals_ = 0;  // How many created groups the log lists.
};

}  // namespace synod
