// The cluster's status, shared among requests, so that many viewers cost the cluster one census.
#pragma once

#include <chrono>
#include <memory>

#include "synod/pnode.h"

namespace synod::admin {

// How long a request waits for other nodes. The status page gives up after 5 s.
inline constexpr std::chrono::seconds kPeerPatience{3};

// The node's threads may be stuck, and then it ends no call. A request does not wait for that.
inline constexpr std::chrono::seconds kNodePatience{4};

struct ClusterReading {
  ClusterStatus status;
  std::chrono::steady_clock::time_point began;
};

// Thread-safe. At most one census is under way.
class ClusterWatch {
 public:
  explicit ClusterWatch(PNode& node);

  // A reading that began at most `max_age` before the call. It may block.
  Result<std::shared_ptr<const ClusterReading>> Look(std::chrono::milliseconds max_age);

 private:
  struct Shared;  // With the node's callback, which may outlive the server.

  void Ask(std::chrono::steady_clock::time_point began);

  PNode& node_;
  const std::shared_ptr<Shared> shared_;
};

}  // namespace synod::admin
