// What the roster should say, given what the nodes do. It is pure.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "node/cluster/census.h"

namespace synod {

// For how long each node has been down, not counting the times when too much else was.
class DeathTimers {
 public:
  // `up` has the nodes that are heard. Returns why the timers stand still, if some node is down and
  // they do. They then start afresh, since the nodes of a large outage come back one by one.
  Status Advance(const ClusterRoster& roster, const std::set<NodeId>& up, Duration elapsed);

  // Some other node has heard `node` as little as `silence` ago.
  void Limit(NodeId node, Duration silence);

  std::vector<NodeId> Expired(const ClusterRoster& roster) const;
  void Reset() { silences_.clear(); }

 private:
  std::map<NodeId, Duration> silences_;
};

struct RosterReview {
  ClusterRoster roster;             // With the version that it had.
  std::vector<std::string> news{};  // What has changed, for people.
  Status obstacle{};                // Why the nodes' options are not in force, if so.
};

// `dead` are the nodes that nobody has heard for ClusterRoster::replace_after.
RosterReview ReviewRoster(ClusterRoster roster, const Census& census,
                          const std::vector<NodeId>& dead);

}  // namespace synod
