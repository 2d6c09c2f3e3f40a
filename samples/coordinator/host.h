// What a server's connections share. The service's lock guards all of it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "coordinator/outbox.h"
#include "coordinator/policy.h"
#include "coordinator/state.h"
#include "coordinator/watches.h"
#include "synod/logger.h"
#include "synod/pnode.h"

namespace coordinator {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

class Cluster;

struct Proposal {
  std::string value;
  synod::ProposeOptions options;
  std::function<void(const synod::Result<synod::Receipt>&)> done;  // Runs under the lock.
};

// For the four-letter words.
struct Traffic {
  std::uint64_t received = 0;
  std::uint64_t sent = 0;
  std::uint64_t outstanding = 0;

  std::uint64_t answered = 0;
  Clock::duration total_latency{};
  Clock::duration min_latency{};
  Clock::duration max_latency{};
};

// Before it answers a read, a server catches up with the master, so that its clients see what
// others have just written. All waiting reads share one round. One that fails ends the wait too.
struct Refresh {
  std::uint64_t started = 0;
  std::uint64_t finished = 0;
  std::set<std::shared_ptr<Outbox>> waiting{};
};

struct Host {
  const Cluster& cluster;
  synod::Logger& logger;
  const ClientPolicy policy;
  Clock::time_point now{};  // Read each time the lock is taken.

  State state{};
  Watches watches{};
  std::vector<Proposal> proposals{};  // Made, in this order, once the lock is released.

  Refresh refresh{};

  std::size_t input_bytes = 0;    // Read from sockets, and not yet taken as requests.
  std::size_t pending_bytes = 0;  // Of requests that have been taken and not answered.
  OutputBytes output_bytes{};     // Not yet written to sockets.

  std::size_t proposed_bytes = 0;                             // Of the batches that Synod holds.
  std::vector<std::shared_ptr<Outbox>> waiting_to_propose{};  // The longest wait first.

  Traffic traffic{};
  std::set<OpCode> reported_unsupported{};
};

}  // namespace coordinator
