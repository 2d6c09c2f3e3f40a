#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "group/calls/call_queue.h"
#include "group/env/messenger.h"
#include "group/members/change_server.h"
#include "group/members/membership_gossip.h"
#include "synod/pnode.h"

namespace synod {

// Carries out this node's calls that change or destroy a group, one at a time, by asking whoever is
// master until the answer is final. Loop only, except for Add and Close.
class MemberCalls {
 public:
  MemberCalls(GroupId group, const ProtocolSettings& settings, const CallQueueEnv& env,
              const Messenger& messenger, const Instance& instance, const SoftwareTable& software,
              ChangeServer& server)
      : group_(group),
        settings_(settings),
        clock_(env.services.clock),
        messenger_(messenger),
        instance_(instance),
        software_(software),
        server_(server),
        calls_(group, env) {}

  void Add(const ChangeGoal& goal, MembersCallback done, Duration timeout);
  void Close(const Status& why) { calls_.Close(why); }
  bool empty() const { return calls_.empty(); }

  void OnReply(const ChangeReply& reply);
  void Ask(Time now);  // Sends the first call's request to the master, now and then.

  // For MembershipManager::ImposeSkip. The membership that the first call leads to, if that call
  // skips `failing_command`.
  std::optional<Membership> PlanImposedSkip(std::optional<Position> failing_command);

  void Expire(Time now) { calls_.Tick(now); }

  // Ends the calls that have an outcome. Only once the group's status shows the present members.
  // `refusal` says why this node is not a member, if so.
  void Answer(const MembershipGossip& gossip, const Status& refusal, Time now, bool tick);

 private:
  struct Request {
    ChangeGoal goal;
    Time deadline;
  };
  using Calls = CallQueue<Request, GroupMembers>;

  // The progress of the first call in the queue.
  struct Attempt {
    std::uint64_t queue_id;
    std::uint64_t cause;  // Its name in the cluster, in requests and in the versions that it makes.
    Request request;
    Ballot asked{};
    int masters_asked = 0;
    Time ask_at{};
    std::optional<Status> reply{};          // The last one from the master of `asked`.
    GroupMembers members{};                 // As they were when that reply came.
    bool made_version = false;              // A goal can take several, one after another.
    std::optional<GroupMembers> reached{};  // Set once one of them meets the goal.
  };

  Attempt* UpdateAttempt();
  std::optional<Result<GroupMembers>> Outcome(const Attempt& attempt,
                                              const MembershipGossip& gossip, const Status& refusal,
                                              Time now) const;
  std::optional<Result<GroupMembers>> OutcomeByOthers(const Attempt& attempt,
                                                      const MembershipGossip& gossip,
                                                      const Status& refusal) const;

  const GroupId group_;
  const ProtocolSettings& settings_;
  const Clock& clock_;
  const Messenger& messenger_;
  const Instance& instance_;
  const SoftwareTable& software_;
  ChangeServer& server_;
  Calls calls_;
  std::unique_ptr<Attempt> attempt_;
};

}  // namespace synod
