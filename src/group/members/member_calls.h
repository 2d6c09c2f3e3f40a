#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "group/calls/call_queue.h"
#include "group/members/change_server.h"
#include "group/members/membership_gossip.h"
#include "synod/pnode.h"

namespace synod {

// Carries out this node's calls that change or destroy a group, one at a time, by asking whoever is
// master until the answer is final. Loop only, except for Add and Close.
class MemberCalls {
 public:
  MemberCalls(GroupId group, GroupContext& context, const Instance& instance, ChangeServer& server)
      : group_(group),
        context_(context),
        instance_(instance),
        server_(server),
        calls_(group, context.queue_env) {}

  void Add(const ChangeGoal& goal, MembersCallback done, Duration timeout);
  void Close(const Status& why) { calls_.Close(why); }
  bool empty() const { return calls_.empty(); }

  void OnReply(const ChangeReply& reply);
  void Ask(Time now);

  // For the sole voter of a refounded group, which cannot elect itself until it has executed its
  // whole log. The membership that a pending skip leads to, if any.
  std::optional<Membership> ImposeSkip(std::optional<Position> failing_command);

  void Expire(Time now) { calls_.Tick(now); }

  // Once the status shows the present members. `refusal` says why this node is none, if so.
  void Answer(const MembershipGossip& gossip, const Status& refusal, Time now, bool tick);

 private:
  struct Request {
    ChangeGoal goal;
    Time deadline;
  };
  using Calls = CallQueue<Request, GroupMembers>;

  struct Attempt {
    std::uint64_t id;    // In the queue.
    std::uint64_t call;  // In the cluster.
    Request request;
    Ballot asked{};
    int masters_asked = 0;
    Time ask_at{};
    std::optional<Status> reply{};          // The last one from the master of `asked`.
    GroupMembers members{};                 // When that came.
    bool stepped = false;                   // Some version is its own work.
    std::optional<GroupMembers> reached{};  // By such a version.
  };

  Attempt* Current();
  std::optional<Result<GroupMembers>> Outcome(const Attempt& attempt,
                                              const MembershipGossip& gossip, const Status& refusal,
                                              Time now) const;
  std::optional<Result<GroupMembers>> Unreached(const Attempt& attempt,
                                                const MembershipGossip& gossip,
                                                const Status& refusal) const;

  const GroupId group_;
  GroupContext& context_;
  const Instance& instance_;
  ChangeServer& server_;
  Calls calls_;
  std::unique_ptr<Attempt> attempt_;
};

}  // namespace synod
