#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/backoff.h"
#include "node/cluster/census.h"
#include "node/cluster/planner.h"

namespace synod {

// Carries a plan out, a few moves per node at a time. Each move is a change of one group's members
// from a known version, so it does no harm if the plan is out of date, or if another node has taken
// over. On ClusterEnv::strand only.
class Mover {
 public:
  // `on_end` runs after each move, with whether it has failed. `env` must outlive the mover.
  Mover(const ClusterEnv& env, Function<void(bool failed)> on_end)
      : env_(env), on_end_(std::move(on_end)) {}

  // Plans anew. `nodes` is a layout without groups.
  void Replan(Layout nodes, const Census& census, Time now);

  // Starts what there is room for.
  void StartMoves();

  // Starts nothing more, and forgets all but the moves under way.
  void Stop();

  bool idle() const { return moving_.empty() && plan_.targets.empty(); }

  // When a group or node that has failed is to be tried again.
  Time retry_at() const { return retry_at_; }

  // Why some group cannot get where it should be, if so.
  Status obstacle() const;
  void Describe(routing::Inventory::Coordinator& out) const;

 private:
  struct Setback {
    Backoff backoff;
    Time until{};
  };
  struct Queued {
    GroupId group;
    Step step;
  };

  void UpdateGroups(const Census& census, Time now);
  void Enqueue(GroupId group);
  bool HasRoom(NodeId node) const;
  void Occupy(const Step& step, int sign);
  void ReleaseOverdue();
  void Start(GroupId group, const Step& step);
  void OnEnd(GroupId group, const Answer& answer);
  void OnFailure(GroupId group, const Step& step, const Status& why);
  template <typename Key>
  void SetBack(std::map<Key, Setback>& setbacks, Key key);

  const ClusterEnv& env_;
  Function<void(bool)> on_end_;

  Layout layout_;  // As of the last census, and the moves since.
  Plan plan_;

  // The next step of each group of the plan, by urgency and by the node that it takes a replica
  // from.
  std::map<std::pair<MoveReason, NodeId>, std::deque<Queued>> queues_;
  std::map<GroupId, Step> moving_;
  std::vector<Step> overdue_;  // Moves that have timed out since the last plan. Their copies go on.
  std::map<NodeId, int> busy_;  // How many of those two kinds each node has.
  std::uint64_t done_ = 0;

  // A move that takes long is asked for again and again, and is given up if it gets nowhere.
  std::map<GroupId, Time> slow_since_;
  std::map<GroupId, Setback> group_setbacks_;
  std::map<NodeId, Setback> node_setbacks_;
  Time retry_at_ = kNever;
  Status last_failure_;
};

}  // namespace synod
