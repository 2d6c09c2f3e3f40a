#pragma once

#include <cstdint>
#include <optional>

#include "base/published.h"
#include "node/cluster/census.h"
#include "node/cluster/mover.h"
#include "node/cluster/roster_review.h"

namespace synod {

// Places the cluster's groups, while this node is the master of kRosterGroup. Whenever heartbeats
// show that something has changed, it takes a census, brings the roster up to date, and has the
// Mover plan anew. It stores nothing: the next master finds all that it needs in a census.
class Coordinator {
 public:
  // `env` must outlive it.
  explicit Coordinator(const ClusterEnv& env);

  // Any thread, from now until the node halts.
  void Start();

  // Any thread. Null unless this node is the coordinator.
  std::optional<routing::Inventory::Coordinator> Describe() const { return report_.Copy(); }

 private:
  // The rest runs on ClusterEnv::strand.
  void Tick();
  bool Leads() const;
  void Resign();
  void Watch(Time now);
  void OnCensus(const Census& census);
  void Act(const Census& census, const ClusterRoster& roster);
  void StoreRoster(RosterReview review);
  void Move();
  void Report();

  const ClusterEnv& env_;
  Published<std::optional<routing::Inventory::Coordinator>> report_;

  std::optional<Time> last_led_;
  DeathTimers timers_;
  Mover mover_;

  std::uint64_t seen_ = 0;  // A hash of what the heartbeats showed at the last census.
  bool had_room_ = false;   // On this node's disk, at that time.
  bool stale_ = true;       // A census is needed, whatever they show.
  bool busy_ = false;       // A census or a change of the roster is under way.
  bool move_posted_ = false;
  Time census_at_{};  // The next is no earlier.
  Status outage_;
  Status disagreement_;
};

}  // namespace synod
