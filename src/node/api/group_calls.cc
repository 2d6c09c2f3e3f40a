#include "node/api/group_calls.h"

#include <algorithm>
#include <cstddef>
#include <memory>

#include "base/check.h"
#include "base/text.h"
#include "node/groups/group_maker.h"
#include "node/wire/change_goal.h"

namespace synod {
namespace {

constexpr std::size_t kRoutedCallBytes = 768;  // About what one holds, beside its body.

// A read that follows its group if that leaves this node before the answer.
struct OwnRead {
  GroupId group;
  Smid smid;
  std::string query;
  ReadCallback done;
  ReadOptions options;
  Time deadline;
  bool queried = false;  // The answer is the state machine's own.
};

}  // namespace

// An answer comes in a round, where no user's code may run. It counts against the budget until its
// callback has, which holds back a caller who outruns the callbacks.
template <typename Callback, typename End>
void GroupCalls::Tell(const Answer& answer, Callback done, End end) {
  if (answer.refused) return Refuse(done, answer.status);
  if (!done) return;
  const std::size_t cost = kRoutedCallBytes + answer.body.size();
  node_.budgets.calls.Take(cost);
  node_.notifier.Post(
      [&node = node_, cost, done = std::move(done), end = std::move(end)]() mutable {
        node.budgets.calls.Return(cost);
        node.notifier.Call(done, std::move(end));
      });
}

template <typename T>
AnswerCallback GroupCalls::Taking(Function<void(Result<T>)> done, auto take) {
  return [this, done = std::move(done), take](const Answer& answer) mutable {
    Tell(answer, std::move(done),
         answer.status.ok() ? Result<T>(take(answer)) : Result<T>(answer.status));
  };
}

void GroupCalls::Call(GroupId group, routing::Request request, Value body, Duration timeout,
                      AnswerCallback done) {
  const std::size_t cost = kRoutedCallBytes + body.size();
  Status why = checks_.ForCall(group);
  if (why.ok() && !node_.budgets.calls.TryTake(cost)) why = CallsOverBudget();
  if (!why.ok()) {
    Answer refusal(std::move(why));
    refusal.refused = true;
    return done(std::move(refusal));
  }
  routing_.CallGroup(
      group, std::move(request), std::move(body), timeout,
      [&budget = node_.budgets.calls, cost, done = std::move(done)](Answer answer) mutable {
        budget.Return(cost);
        done(std::move(answer));
      });
}

// The wait ends in a round. `resume` holds the call's bytes, which count until it has run.
void GroupCalls::AwaitReplica(GroupId group, std::size_t bytes, Duration timeout,
                              Function<void(Result<Duration>)> resume) {
  const std::size_t cost = kRoutedCallBytes + bytes;
  if (!node_.budgets.calls.TryTake(cost)) return Refuse(resume, CallsOverBudget());
  const Time deadline = After(node_.runtime.clock.Now(), timeout);
  auto tell = [&node = node_, cost, deadline,
               resume = std::move(resume)](const Status& end) mutable {
    node.budgets.calls.Return(cost);
    if (end.code() == StatusCode::kNotMember) node.services.meter.CountRefusal(end.code());
    const Duration left = deadline - node.runtime.clock.Now();
    node.notifier.Call(resume, end.ok() ? Result<Duration>(left) : end);
  };
  routing_.AwaitReplica(group, deadline, [this, tell = std::move(tell)](const Status& end) mutable {
    node_.notifier.Post([tell = std::move(tell), end]() mutable { tell(end); });
  });
}

void GroupCalls::Propose(GroupId group, Smid smid, std::string_view value, ProposeCallback&& done,
                         const ProposeOptions& options) {
  Status why = checks_.ForValue(group, value.size());
  if (why.ok() && (!options.request_id.empty() || options.first_tried))
    why = CheckRequestId(options);
  if (!why.ok()) return Refuse(done, std::move(why));
  const std::shared_ptr<Committer> committer = committers_.Get(group);
  if (!committer->routed()) {
    if (Status full = node_.disk.ProposalRefusal(); !full.ok())
      return Refuse(done, std::move(full));
  }
  committer->Submit(smid, value, std::move(done), options);
}

void GroupCalls::Read(GroupId group, Smid smid, std::string_view query, ReadCallback done,
                      const ReadOptions& options) {
  if (Status why = checks_.ForValue(group, query.size()); !why.ok()) {
    return Refuse(done, std::move(why));
  }
  const GroupPin replica = checks_.Replica(group);
  if (replica == nullptr)
    return ReadElsewhere(group, smid, std::string(query), std::move(done), options);
  Status why = replica->CheckMachine(smid);
  if (why.ok()) why = checks_.ForRead(options.consistency);
  if (!why.ok()) return Refuse(done, std::move(why));
  const Time deadline = After(node_.runtime.clock.Now(), options.timeout);
  auto read = std::make_unique<OwnRead>(
      OwnRead{group, smid, std::string(query), std::move(done), options, deadline});
  auto visit = [&kept = *read](StateMachine& machine) {
    kept.queried = true;
    return machine.Query(kept.query);
  };
  auto answer = [this, read = std::move(read)](Result<std::string> result) {
    if (result.status().code() != StatusCode::kNotMember || read->queried) {
      return read->done ? read->done(std::move(result)) : void();
    }
    read->options.timeout = read->deadline - node_.runtime.clock.Now();
    ReadElsewhere(read->group, read->smid, std::move(read->query), std::move(read->done),
                  read->options);
  };
  replica->Read({smid, visit, std::move(answer), query.size(), deadline, options.at_least},
                options.consistency);
}

void GroupCalls::ReadElsewhere(GroupId group, Smid smid, std::string query, ReadCallback done,
                               const ReadOptions& options) {
  if (options.consistency == Consistency::kLocal) {
    const std::size_t bytes = query.size();
    return Defer(
        group, bytes, std::move(done), options,
        [this, group, smid, query = std::move(query)](ReadCallback end, const ReadOptions& rest) {
          Read(group, smid, query, std::move(end), rest);
        });
  }
  routing::Request request;
  request.mutable_read()->set_smid(smid.value());
  request.mutable_read()->set_by_lease(options.consistency == Consistency::kLease);
  if (options.at_least != Position{})
    *request.mutable_read()->mutable_at_least() = ToWire(options.at_least);
  Call(group, std::move(request), Value(std::move(query)), options.timeout,
       Taking<std::string>(std::move(done),
                           [](const Answer& answer) { return std::string(answer.body.view()); }));
}

Status GroupCalls::TellMaster(GroupId group, Smid smid, std::string_view value) {
  SYNOD_RETURN_IF_ERROR(checks_.ForCall(group));
  const GroupPin replica = checks_.Replica(group);
  if (replica != nullptr) SYNOD_RETURN_IF_ERROR(replica->CheckMachine(smid));
  if (value.size() > kMaxNoteBytes) {
    return Error(StatusCode::kValueTooLarge, "a note has at most ", kMaxNoteBytes, " bytes");
  }
  if (replica != nullptr) return replica->TellMaster(smid, value);
  // A flood of notes must leave room for this node's other calls.
  if (node_.budgets.calls.used() > node_.budgets.calls.limit() / 2) return CallsOverBudget();
  routing::Request request;
  request.set_note_smid(smid.value());
  Call(group, std::move(request), Value(std::string(value)), node_.options.lease,
       [](const Answer&) {});
  return Status::Ok();
}

void GroupCalls::TransferMaster(GroupId group, NodeId to, TermCallback done, Duration timeout) {
  routing::Request request;
  request.set_transfer_to(to.value());
  Call(group, std::move(request), {}, timeout,
       Taking<Term>(std::move(done),
                    [](const Answer& answer) { return Term{answer.response.number()}; }));
}

void GroupCalls::Change(GroupId group, const ChangeGoal& goal, MembersCallback done,
                        Duration timeout) {
  routing::Request request;
  PutGoal(goal, *request.mutable_change());
  Call(group, std::move(request), {}, timeout,
       Taking<GroupMembers>(std::move(done), [](const Answer& answer) {
         return FromWire(answer.response.members());
       }));
}

void GroupCalls::Compare(GroupId group, ComparisonCallback done, Duration timeout) {
  routing::Request request;
  request.mutable_compare();
  Call(group, std::move(request), {}, timeout,
       Taking<Comparison>(std::move(done), [](const Answer& answer) {
         return FromWire(answer.response.comparison());
       }));
}

// A group is made on one of its members.
void GroupCalls::Create(const GroupMembers& members, GroupCallback done, Duration timeout) {
  if (node_.halted) return Refuse(done, NodeStopped());
  if (Status why = CheckFirstMembers(members); !why.ok()) return Refuse(done, std::move(why));
  const NodeId self = node_.options.node_id;
  if (std::ranges::count(members.voters, self) + std::ranges::count(members.observers, self) != 0) {
    return routing_.env().loop.registry().Create(members, std::move(done), timeout);
  }
  routing::Request request;
  *request.mutable_create() = ToWire(members);
  routing_.CallNode(members.voters.front(), std::move(request), timeout,
                    Taking<GroupId>(std::move(done), [](const Answer& answer) {
                      return GroupId{answer.response.number()};
                    }));
}

void GroupCalls::Locate(GroupId group, LocationCallback done, Duration timeout) {
  Call(group, {}, {}, timeout, Taking<GroupLocation>(std::move(done), [](const Answer& answer) {
         return GroupLocation{FromWire(answer.response.members()),
                              NodeId{answer.response.number()}};
       }));
}

}  // namespace synod
