#include "node/routing/replica_calls.h"

#include <memory>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "group/members/change_plan.h"
#include "node/routing/own_location.h"
#include "node/wire/change_goal.h"

namespace synod {
namespace {

using Call = CallServer::Call;

// A callback that answers with its failure, or with what `put` makes of its value.
template <typename T>
Function<void(Result<T>)> Answering(AnswerCallback respond, auto put) {
  return [respond = std::move(respond), put](Result<T> result) mutable {
    Answer answer(result.status());
    if (result.ok()) put(std::move(result).value(), answer);
    respond(std::move(answer));
  };
}

void ServeRead(const RoutingEnv& env, GroupApi& group, const Call& call, AnswerCallback respond) {
  const routing::Request::Read& read = call.request.read();
  const Smid smid{read.smid()};
  Status refusal = group.CheckMachine(smid);
  if (refusal.code() == StatusCode::kUnknownStateMachine && read.registered() &&
      env.control.peers.software().own().Lacks(smid)) {
    refusal = Error(StatusCode::kNotUpgraded, "node ", env.self(), " lacks SMID ", smid);
  }
  // NotMember sends the caller to another member, whose disk may be sound.
  if (refusal.ok() && !env.node.disk.ReadRefusal().ok()) {
    refusal = {StatusCode::kNotMember, env.node.disk.ReadRefusal().message()};
  }
  if (!refusal.ok()) return respond(std::move(refusal));
  auto queried = std::make_shared<bool>(false);
  group.Read({smid,
              [query = call.body, queried](StateMachine& machine) {
                *queried = true;
                return machine.Query(query.view());
              },
              [respond = std::move(respond), queried](Result<std::string> result) mutable {
                Answer answer(result.status());
                if (result.ok()) answer.body = Value(std::move(result).value());
                answer.response.set_queried(*queried && !answer.status.ok());
                respond(std::move(answer));
              },
              call.body.size()},
             {call.timeout, read.by_lease() ? Consistency::kLease : Consistency::kLinearizable,
              FromWire(read.at_least())});
}

void ServeTransfer(const RoutingEnv& env, const GroupPin& group, const Call& call,
                   AnswerCallback respond) {
  const NodeId to{call.request.transfer_to()};
  TermCallback done = Answering<Term>(std::move(respond), [](Term term, Answer& answer) {
    answer.response.set_number(term.value());
  });
  if (to != NodeId{} || call.from == env.self()) {
    return group->TransferMaster(to, std::move(done), {call.timeout});
  }
  // A node outside the group has nothing to resign, and only learns the term.
  group->Read({.smid = {},
               .visitor = nullptr,
               .done =
                   [group, done = std::move(done)](const Result<std::string>& read) mutable {
                     const Term term = group->status().term;
                     if (!read.ok()) return done(read.status());
                     if (term != Term{}) return done(term);
                     done(Status(StatusCode::kNotMember, "the master has just changed"));
                   }},
              ReadOptions{call.timeout});
}

// A node can ask for its own removal again, until the others have taken over.
void ServeChange(const RoutingEnv& env, const Call& call, AnswerCallback respond) {
  const ChangeGoal goal = GetGoal(call.request.change());
  Result<GroupPin> group = ServingReplica(env, call.group);
  if (GroupPin replica = env.loop.groups().PinLiving(call.group); replica && !group.ok()) {
    // A group that is on its way out answers once that is durable.
    const bool is_end = goal.destroys() && replica->Refusal().code() == StatusCode::kUnknownGroup;
    if (is_end || (replica->leaving() && goal.change && Removes(*goal.change, env.self()))) {
      group = std::move(replica);
    }
  }
  if (!group.ok()) return respond(group.status());
  group.value()->Change(goal,
                        Answering<GroupMembers>(std::move(respond),
                                                [](const GroupMembers& members, Answer& answer) {
                                                  *answer.response.mutable_members() =
                                                      ToWire(members);
                                                }),
                        call.timeout);
}

// The note is delivered as a member's message would be, so the state machine learns its origin.
Status ServeNote(const RoutingEnv& env, const Call& call) {
  Group* const group = env.loop.groups().Find(call.group);
  if (group == nullptr || !group->leads()) {
    return Error(StatusCode::kNotMember, "node ", env.self(), " does not lead group ", call.group);
  }
  env.loop.dispatcher().Deliver(*group, call.from, group->membership().version,
                                NoteMessage{Smid{call.request.note_smid()}, call.body});
  return Status::Ok();
}

}  // namespace

Result<GroupPin> ServingReplica(const RoutingEnv& env, GroupId group) {
  GroupPin replica = env.loop.groups().PinLiving(group);
  if (replica == nullptr) {
    return Error(StatusCode::kNotMember, "node ", env.self(), " does not hold group ", group);
  }
  if (const Status unfit = env.node.disk.DirectoryRefusal(); !unfit.ok()) {
    return Status(StatusCode::kNotMember, unfit.message());
  }
  SYNOD_RETURN_IF_ERROR(replica->Refusal());
  return replica;
}

void HandleReplicaCalls(const RoutingEnv& env, CallServer& server) {
  const auto on_replica = [&](routing::Request::CallCase kind, auto serve) {
    server.Handle(kind, [&env, serve](const Call& call, AnswerCallback respond) {
      const Result<GroupPin> group = ServingReplica(env, call.group);
      group.ok() ? serve(group.value(), call, std::move(respond)) : respond(group.status());
    });
  };
  on_replica(routing::Request::kRead,
             [&env](const GroupPin& group, const Call& call, AnswerCallback respond) {
               ServeRead(env, *group, call, std::move(respond));
             });
  on_replica(routing::Request::kTransferTo,
             [&env](const GroupPin& group, const Call& call, AnswerCallback respond) {
               ServeTransfer(env, group, call, std::move(respond));
             });
  on_replica(routing::Request::kCompare,
             [](const GroupPin& group, const Call& call, AnswerCallback respond) {
               const auto put = [](const Comparison& comparison, Answer& answer) {
                 *answer.response.mutable_comparison() = ToWire(comparison);
               };
               group->Compare(Answering<Comparison>(std::move(respond), put), {call.timeout});
             });
  server.Handle(routing::Request::kChange, [&env](const Call& call, AnswerCallback respond) {
    ServeChange(env, call, std::move(respond));
  });
  server.Handle(routing::Request::kNoteSmid, [&env](const Call& call, AnswerCallback respond) {
    respond(ServeNote(env, call));
  });
  server.Handle(routing::Request::kCreate, [&env](const Call& call, AnswerCallback respond) {
    const auto put = [](GroupId id, Answer& answer) { answer.response.set_number(id.value()); };
    env.loop.registry().Create(FromWire(call.request.create()),
                               Answering<GroupId>(std::move(respond), put), call.timeout);
  });
  server.Handle(routing::Request::kLocate, [&env](const Call& call, AnswerCallback respond) {
    Answer answer;
    for (const std::uint64_t group : call.request.locate().groups()) {
      std::optional<routing::Location> location = OwnLocation(env, GroupId{group});
      if (location) *answer.response.add_locations() = *std::move(location);
    }
    respond(std::move(answer));
  });
}

}  // namespace synod
