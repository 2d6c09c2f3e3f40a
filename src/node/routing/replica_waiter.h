#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "base/backoff.h"
#include "node/routing/locator.h"
#include "node/routing/timers.h"

namespace synod {

// Holds the calls that need this node's replica of a group while it has none that serves. The
// members may name this node before its replica is made, so only a search can tell whether such a
// call must wait or fail. Loop only.
class ReplicaWaiter {
 public:
  // OK once the replica serves. NotMember, with the voters, if none is expected here.
  using Done = Function<void(const Status&)>;

  ReplicaWaiter(const RoutingEnv& env, Locator& locator, Timers& timers)
      : env_(env), locator_(locator), timers_(timers) {}

  // `done` never runs within this call.
  void Wait(GroupId group, Time deadline, Done done);

  void Close(const Status& why);

 private:
  struct Pending {
    GroupId group;
    Time deadline;
    Time judge_at;  // From then on the last known members count, though no search has ended.
    Done done;
    Backoff backoff;
    bool searching = false;
    Status found{};  // The end of the last search.
  };

  void Poll(std::uint64_t id);
  void OnFound(std::uint64_t id, const Status& found);
  bool TryToEnd(std::uint64_t id);
  std::optional<Status> Outcome(const Pending& wait) const;
  Status WhyNoReplica(GroupId group) const;

  const RoutingEnv& env_;
  Locator& locator_;
  Timers& timers_;
  std::map<std::uint64_t, Pending> waits_;
  std::uint64_t last_id_ = 0;
};

}  // namespace synod
