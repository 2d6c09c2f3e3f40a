#pragma once

#include <map>
#include <set>

#include "sim/cluster.h"

namespace synod::sim {

// Damages any file of any node, and tells the checker when a group may have lost the last good copy
// of something. What no peer can supply always keeps a copy on its own node, unless that can be
// spared.
class Rot {
 public:
  explicit Rot(Cluster& cluster) : cluster_(cluster), random_(cluster.world().random()) {}

  // Each does nothing if it finds no such place. With `recklessly` it may take the last copy.
  void DamageLog(Host& host, bool recklessly);
  void DamageManifest(Host& host);
  void DamageIndex(Host& host);
  void DamageState(Host& host, bool recklessly);

  // Damage that the node itself may be unable to repair. The others must be able to do without it.
  void Wreck(Host& host);

  bool any() const { return any_; }

 private:
  bool HasOtherCopy(NodeId node, const Slot& slot, const DiskView::Entry& entry,
                    const std::map<NodeId, DiskView>& views);
  bool KeepsSoundMajority(GroupId group, NodeId also_hit);

  Cluster& cluster_;
  Random& random_;
  std::map<GroupId, std::set<NodeId>>
      hit_;  // The nodes that have had a value or their state damaged.
  std::set<GroupId> state_hit_;
  bool any_ = false;
};

}  // namespace synod::sim
