#pragma once

#include <cstdint>
#include <map>

#include "base/backoff.h"
#include "node/routing/call_client.h"
#include "node/routing/locator.h"
#include "node/routing/timers.h"

namespace synod {

// Takes a call to a member of its group: this node if it is one, and else the master. It follows
// the group when that moves. Loop only.
class GroupCaller {
 public:
  GroupCaller(const RoutingEnv& env, CallClient& client, Locator& locator, Timers& timers)
      : env_(env), client_(client), locator_(locator), timers_(timers) {}

  // A request of no kind is answered here, with the group's members and in `number` its master,
  // once a member has confirmed them.
  void Call(GroupId group, routing::Request request, Value body, Time deadline,
            AnswerCallback done);

  void Close(const Status& why);

 private:
  struct Pending {
    GroupId group;
    routing::Request request;
    Value body;
    Time began;
    Time deadline;
    AnswerCallback done;
    Backoff backoff;
    std::size_t tries = 0;
    std::size_t failures = 0;  // Of replicas that have stopped.
    bool may_have_happened = false;
    Status trouble{};  // Why the last try has failed.
  };

  void Try(std::uint64_t id);
  NodeId Choose(const Pending& call) const;
  void Search(std::uint64_t id);
  void OnFound(std::uint64_t id, const Status& found);
  void Send(std::uint64_t id, NodeId to);
  void OnAnswer(std::uint64_t id, Answer answer);
  void TryLater(std::uint64_t id);
  void Finish(std::uint64_t id, Answer answer);

  const RoutingEnv& env_;
  CallClient& client_;
  Locator& locator_;
  Timers& timers_;
  std::map<std::uint64_t, Pending> calls_;
  std::uint64_t last_id_ = 0;
};

}  // namespace synod
