#pragma once

#include <cstddef>
#include <set>
#include <vector>

#include "node/routing/call_server.h"
#include "node/routing/locator.h"

namespace synod {

// Has this node drop the replicas that it no longer needs. If a group moved twice while this node
// was down, no member is left to tell its replica. So the Janitor searches for the groups that stay
// without a master. Loop only.
class Janitor {
 public:
  // It takes the requests of PNode::DropLeftGroups from `server`.
  Janitor(const RoutingEnv& env, Locator& locator, CallServer& server);

  // In each round. Returns when it next needs one.
  Time Advance(Time now);

 private:
  struct Order {
    std::vector<GroupId> groups;  // The groups that are still to be dropped.
    std::size_t count;            // As many as there were at first.
    Time deadline;
    AnswerCallback respond;
  };

  void Take(Duration timeout, AnswerCallback respond);
  bool Advance(Order& order, Time now);
  void Sweep();

  const RoutingEnv& env_;
  Locator& locator_;
  std::vector<Order> orders_;
  Time next_review_{};
  std::set<GroupId> masterless_;  // At the last sweep.
  GroupId sweep_from_{};
  Time next_sweep_{};
};

}  // namespace synod
