#include "node/routing/routing.h"

#include <algorithm>
#include <utility>

#include "node/routing/replica_calls.h"

namespace synod {

Routing::Routing(NodeResources& node, NodeControl& control, Loop& loop)
    : env_{node, control, loop, *this},
      inbox_(node.runtime.loop, loop.inbox()),
      client_(env_),
      server_(env_, inbox_),
      locator_(env_, client_),
      caller_(env_, client_, locator_, timers_),
      waiter_(env_, locator_, timers_),
      router_(env_, locator_, waiter_, timers_),
      proposals_(env_, timers_),
      janitor_(env_, locator_, server_) {
  HandleReplicaCalls(env_, server_);
  loop.Host(*this);
}

void Routing::CallGroup(GroupId group, routing::Request request, Value body, Duration timeout,
                        AnswerCallback done) {
  inbox_.Post([this, group, request = std::move(request), body = std::move(body),
               deadline = After(env_.Now(), timeout),
               done = std::move(done)](const Status& closed) mutable {
    if (!closed.ok()) return done(closed);
    caller_.Call(group, std::move(request), std::move(body), deadline, std::move(done));
  });
}

void Routing::CallNode(NodeId node, routing::Request request, Duration timeout,
                       AnswerCallback done) {
  inbox_.Post([this, node, request = std::move(request), deadline = After(env_.Now(), timeout),
               done = std::move(done)](const Status& closed) mutable {
    if (!closed.ok()) return done(closed);
    client_.Call(node, GroupId{}, std::move(request), {}, deadline, std::move(done));
  });
}

void Routing::AwaitReplica(GroupId group, Time deadline, ReplicaWaiter::Done done) {
  inbox_.Post([this, group, deadline, done = std::move(done)](const Status& closed) mutable {
    closed.ok() ? waiter_.Wait(group, deadline, std::move(done)) : done(closed);
  });
}

void Routing::Close(const Status& why) {
  inbox_.Close(why);
  client_.Close(why);
  caller_.Close(why);
  waiter_.Close(why);
}

void Routing::Send(NodeId to, GroupId group, const routing::Header& header, Value body) {
  if (to == env_.self()) return own_.push_back({group, header, std::move(body)});
  env_.control.peers.Send(to, group, /*version=*/0,
                          RoutingMessage{Value(header.SerializeAsString()), std::move(body)});
}

void Routing::OnMessage(NodeId from, StartId start, GroupId group, const RoutingMessage& message,
                        Time now) {
  routing::Header header;
  const std::string_view bytes = message.header.view();
  if (!header.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
  Dispatch(from, start, group, std::move(header), message.body, now);
}

// Each start of this node numbers its calls from 1, so answers to an earlier start are dropped.
void Routing::Dispatch(NodeId from, StartId start, GroupId group, routing::Header header,
                       const Value& body, Time now) {
  const bool for_this_start = StartId{header.caller()} == env_.settings().start;
  if (header.has_request()) {
    server_.OnRequest(from, start, group, header.request(), body);
  } else if (header.has_proposals()) {
    proposals_.OnProposals(from, start, group, header.proposals(), body);
  } else if (header.has_response() && for_this_start) {
    client_.OnResponse(from, std::move(*header.mutable_response()), body);
  } else if (header.has_outcomes() && for_this_start) {
    router_.OnOutcomes(from, group, header.outcomes(), body, now);
  }
}

// Each part may give the others more to do, so they take turns until none has any.
Time Routing::Advance(Time now, bool peers_changed) {
  inbox_.Run();
  Time next = janitor_.Advance(now);
  for (bool more = true; more; peers_changed = false) {
    timers_.Run(now);
    for (; !own_.empty(); own_.pop_front()) {
      OwnMessage& message = own_.front();
      Dispatch(env_.self(), env_.settings().start, message.group, std::move(message.header),
               message.body, now);
    }
    const Time next_tick = router_.Advance(now, peers_changed);
    locator_.Advance();
    const Time next_review = client_.Advance(now, peers_changed);
    more = !own_.empty() || router_.has_work() || locator_.has_work();
    if (!more) next = std::min({next, next_tick, next_review, timers_.next()});
  }
  return next;
}

}  // namespace synod
