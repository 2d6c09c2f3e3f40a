#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "base/backoff.h"
#include "node/routing/routing_env.h"

namespace synod {

// Calls other nodes, or this one. It repeats each request until that is answered. Loop only.
class CallClient {
 public:
  explicit CallClient(const RoutingEnv& env) : env_(env) {}

  // `done` never runs within this call. If `to` does not answer, it gets DeadlineExceeded, NotReady
  // if that node is down or has restarted, or NotUpgraded if it runs release 1.0. The outcome is
  // then unknown if the request has been sent and changes something.
  void Call(NodeId to, GroupId group, routing::Request request, Value body, Time deadline,
            AnswerCallback done);

  void OnResponse(NodeId from, routing::Response response, Value body);

  // In each round. Returns when it next needs one.
  Time Advance(Time now, bool peers_changed);

  void Close(const Status& why);

 private:
  struct Pending {
    NodeId to;
    GroupId group;
    routing::Header header;
    Value body;
    Time deadline;
    AnswerCallback done;
    Backoff backoff;
    Time send_at{};
    StartId start{};  // Of `to`, once the request has been sent.
  };
  using Calls = std::map<std::uint64_t, Pending>;

  Status SendIfDue(Pending& call, Time now);
  void Finish(Calls::iterator call, Answer answer);
  void Fail(Calls::iterator call, const Status& why);

  const RoutingEnv& env_;
  Calls calls_;
  std::map<NodeId, std::set<std::uint64_t>> once_;  // The pending calls that change something.
  std::uint64_t last_id_ = 0;
  Time review_at_ = kNever;
};

// Whether a copy of the request that comes late could do harm.
bool ChangesSomething(const routing::Request& request);

}  // namespace synod
