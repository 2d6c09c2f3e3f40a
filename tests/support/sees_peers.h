#pragma once

#include <chrono>
#include <cstddef>
#include <future>
#include <set>

#include "synod/pnode.h"

namespace synod::test {

// Waits up to a minute until `count` peers have been up at `node`. Any majority elects a master, so
// until then a change that needs the slowest voter may be refused with NoMajority.
[[nodiscard]] inline bool SeesPeers(PNode& node, std::size_t count) {
  std::set<NodeId> up;
  std::promise<void> all_up;
  const std::future<void> seen = all_up.get_future();
  const SubscriptionId subscription = node.Subscribe([&](const Event& event) {
    if (event.kind == EventKind::kPeerUp && up.insert(event.node).second && up.size() == count) {
      all_up.set_value();
    }
  });
  const bool came = seen.wait_for(std::chrono::minutes(1)) == std::future_status::ready;
  node.Unsubscribe(subscription);
  return came;
}

}  // namespace synod::test
