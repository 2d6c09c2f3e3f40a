#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "node/routing/routing_env.h"
#include "node/routing/routing_inbox.h"

namespace synod {

// Gives each request to the handler of its kind, and sends the answer back. A request that changes
// something is handled once, however often and however late it comes. Loop only.
class CallServer {
 public:
  struct Call {
    NodeId from;
    GroupId group;
    const routing::Request& request;  // These two are valid while the handler runs.
    const Value& body;
    Duration timeout;
  };

  // It starts the work, and has `respond` called once, from any thread.
  using Handler = Function<void(const Call& call, AnswerCallback respond)>;

  CallServer(const RoutingEnv& env, RoutingInbox& inbox) : env_(env), inbox_(inbox) {}

  // Before the first round.
  void Handle(routing::Request::CallCase kind, Handler handler) {
    handlers_[kind] = std::move(handler);
  }

  void OnRequest(NodeId from, StartId start, GroupId group, const routing::Request& request,
                 const Value& body);

 private:
  // One start of a node that calls this one.
  struct Caller {
    StartId start;
    std::uint64_t floor = 0;  // As in the request.

    // The requests under way, and the answers to those from `floor` on that changed something.
    std::map<std::uint64_t, std::optional<routing::Header>> calls;
  };
  struct Origin {
    NodeId node;
    StartId start;
    GroupId group;
    std::uint64_t id;
    bool once;
  };

  void Respond(const Origin& origin, Answer answer);

  const RoutingEnv& env_;
  RoutingInbox& inbox_;
  std::map<routing::Request::CallCase, Handler> handlers_;
  std::map<NodeId, Caller> callers_;
};

}  // namespace synod
