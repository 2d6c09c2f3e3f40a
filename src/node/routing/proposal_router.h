#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/backoff.h"
#include "node/routing/locator.h"
#include "node/routing/replica_waiter.h"
#include "node/routing/timers.h"

namespace synod {

// Sends the proposals of the groups of which this node is no member to their masters, and takes the
// outcomes back to each Committer. Whatever is lost on the way is sent again: the replicas drop a
// repeat, and have kept its outcome. Loop only.
class ProposalRouter {
 public:
  ProposalRouter(const RoutingEnv& env, Locator& locator, ReplicaWaiter& waiter, Timers& timers)
      : env_(env), locator_(locator), waiter_(waiter), timers_(timers) {}

  void OnProposals(GroupId group) { due_.push_back(group); }
  void OnOutcomes(NodeId from, GroupId group, const routing::Outcomes& outcomes, const Value& body,
                  Time now);

  // In each round. Returns when it next needs one.
  Time Advance(Time now, bool peers_changed);
  bool has_work() const { return !due_.empty(); }

 private:
  // It lasts while the group has proposals here, and until the next tick.
  struct Route {
    std::shared_ptr<Committer> committer;
    Backoff backoff;
    NodeId master{};         // Zero while it is searched for.
    StartId start{};         // The master's.
    bool searching = false;  // Or pausing after a search. Nothing is sent meanwhile.
    bool awaits_replica = false;
    Time lost_at{};                    // When the search for a master began.
    Status trouble{};                  // Why there is no master, for a timeout's message.
    Time refused_since = kNever;       // When a master first refused for a trouble of its own.
    std::deque<std::uint64_t> ends{};  // For each run under way, the number after its last.

    // The members that lack the next outcome, and until when the others are waited for.
    std::set<NodeId> lacking{};
    Time ask_until{};
  };

  void Serve(GroupId group, bool tick, Time now);
  void AwaitReplica(GroupId group, Route& route, Time now);
  bool AdoptMaster(GroupId group, Route& route, Time now);
  bool FindMaster(GroupId group, Route& route, Time now);
  void OnFound(GroupId group, const Status& found);
  void LoseMaster(GroupId group, Route& route, Time now);
  void Send(GroupId group, Route& route, bool tick, Time now);
  bool GiveUpOnOutcome(NodeId from, GroupId group, Route& route, Time now);

  const RoutingEnv& env_;
  Locator& locator_;
  ReplicaWaiter& waiter_;
  Timers& timers_;
  std::map<GroupId, Route> routes_;
  std::vector<GroupId> due_;
  Time next_tick_{};
};

}  // namespace synod
