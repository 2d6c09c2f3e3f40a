#pragma once

#include "group/env/concurrency_limiter.h"
#include "group/env/throttle.h"

namespace synod {

// How many of a loop's groups may do each costly thing at once. Loop only.
struct Limiters {
  ConcurrencyLimiter elections;
  ConcurrencyLimiter readmissions;
  ConcurrencyLimiter fetches;      // Of pages of the log, from peers.
  ConcurrencyLimiter replays;      // Of pages of the log, from the disk.
  ConcurrencyLimiter checkpoints;  // Being written.
  ConcurrencyLimiter receptions;   // Of checkpoints from peers.
  ConcurrencyLimiter streams;      // Of checkpoints that go to a peer as they are written.
  ConcurrencyLimiter value_repairs;
  Throttle received_bytes;  // Of checkpoints from peers.

  // The peer that last took up a reception and sent nothing, until it makes an offer.
  NodeId stalled_source{};
};

}  // namespace synod
