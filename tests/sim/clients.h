#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "sim/cluster.h"

namespace synod::sim {

// Random calls on every running node. The cluster must not run once this is gone.
class Clients {
 public:
  // `gap` is the longest wait between two bursts of calls.
  Clients(Cluster& cluster, Duration gap) : cluster_(cluster), gap_(gap) {}

  void Start();
  bool active() const { return active_; }
  void Stop() { active_ = false; }

 private:
  GroupId ChooseGroup();
  Host& ChooseHost(GroupId group);
  void Burst();
  void MakeCall(Host& host, GroupId group);
  void GiveRequestId(Host& host, Call& call);
  void MakeLogCall(Host& host, Call call);
  void OnEnd(const Call& call);

  Cluster& cluster_;
  const Duration gap_;
  bool active_ = false;
  std::map<GroupId, Receipt> last_receipts_;
  std::map<GroupId, Position> page_ends_;
  std::map<GroupId, std::vector<Call>> requests_;  // The first tries of the latest request ids.
  std::uint64_t request_count_ = 0;
  std::map<GroupId, Term> terms_;  // As some node last reported them.
};

}  // namespace synod::sim
