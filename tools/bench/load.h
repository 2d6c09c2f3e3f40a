// The callers inside one process.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stop_token>
#include <string>
#include <vector>

#include "bench/histogram.h"
#include "bench/ledger.h"
#include "synod/pnode.h"

namespace bench {

inline constexpr synod::Smid kLedgerSmid{1};

struct Load {
  std::vector<std::uint64_t> groups;
  std::size_t callers = 0;
  bool blocking = true;
  std::size_t value_bytes = 0;
  int seconds = 0;
};

// Values for group 0, from one caller that does not wait for each.
struct Stream {
  std::size_t value_bytes = 0;
  std::uint64_t count = 0;  // Zero for no end.
  double per_second = 0;    // Zero for as many as it takes.
};

struct Tally {
  Ledgers acknowledged;
  Histogram latencies;
  std::string failure;  // Of a proposal. Its caller stops there.

  // In nanoseconds of the steady clock, which the processes of a machine share.
  std::int64_t began = std::numeric_limits<std::int64_t>::max();
  std::int64_t ended = 0;

  void Merge(const Tally& other) {
    for (const auto& [group, ledger] : other.acknowledged) acknowledged[group].Merge(ledger);
    latencies.Merge(other.latencies);
    if (failure.empty()) failure = other.failure;
    began = std::min(began, other.began);
    ended = std::max(ended, other.ended);
  }
};

// Proposes for `load.seconds`, then waits for what is in flight.
Tally RunLoad(synod::PNode& node, const Load& load);

// Proposes until the count is reached, a proposal fails or it is stopped, then waits likewise.
// It times no value.
Tally RunStream(synod::PNode& node, const Stream& stream, const std::stop_token& stop);

}  // namespace bench
