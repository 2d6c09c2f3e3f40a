// The callers inside one process.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "bench/histogram.h"
#include "bench/ledger.h"
#include "bench/workload.h"
#include "synod/pnode.h"

namespace bench {

inline constexpr synod::Smid kLedgerSmid{1};

// A blocking caller picks a random group each time. The others keep to one each.
struct Load {
  std::vector<std::uint64_t> groups;
  std::size_t callers = 0;
  bool blocking = true;
  std::size_t value_bytes = 0;
  double seconds = 0;

  // With zero, a caller calls again at once, and stops at a failure. Otherwise this is the rate of
  // each blocking caller or of one open loop, and failures are only counted.
  double per_second = 0;

  // Blocking callers read instead of proposing, and must find the count that is expected.
  bool reading = false;
  Ledgers expected{};
};

inline Load LoadOf(const Workload& workload, std::vector<std::uint64_t> groups, double seconds) {
  return {std::move(groups), workload.callers, workload.blocking, workload.value_bytes, seconds};
}

// By group, the failed proposals that may have been executed.
using Doubts = std::map<std::uint64_t, std::uint64_t>;

// Values for one group, from one caller that does not wait for each.
struct Stream {
  std::size_t value_bytes = 0;
  std::uint64_t count = 0;  // Zero for no end.
  double per_second = 0;    // Zero for as many as it takes.
  std::uint64_t group = 0;
};

struct Tally {
  Ledgers acknowledged;
  Histogram latencies;
  std::uint64_t reads = 0;

  std::string failure;  // The first.
  std::uint64_t failures = 0;
  Doubts doubts;

  // Of an open loop.
  std::uint64_t offered = 0;
  std::uint64_t served = 0;  // Acknowledged while it was still offering.
  Histogram refusals;        // The failures that were due to overload.

  // In nanoseconds of the steady clock, which the processes of a machine share.
  std::int64_t began = std::numeric_limits<std::int64_t>::max();
  std::int64_t ended = 0;

  std::uint64_t values() const {
    std::uint64_t count = 0;
    for (const auto& [group, ledger] : acknowledged) count += ledger.count;
    return count;
  }

  void Fail(synod::GroupId group, const synod::Status& status) {
    if (failures++ == 0) failure = status.ToString();
    if (status.outcome_unknown()) ++doubts[group.value()];
  }

  void Merge(const Tally& other) {
    for (const auto& [group, ledger] : other.acknowledged) acknowledged[group].Merge(ledger);
    latencies.Merge(other.latencies);
    reads += other.reads;
    if (failure.empty()) failure = other.failure;
    failures += other.failures;
    for (const auto& [group, count] : other.doubts) doubts[group] += count;
    offered += other.offered;
    served += other.served;
    refusals.Merge(other.refusals);
    began = std::min(began, other.began);
    ended = std::max(ended, other.ended);
  }
};

// Calls for `load.seconds`, then waits for what is in flight.
Tally RunLoad(synod::PNode& node, const Load& load);

// Proposes until the count is reached, a proposal fails or it is stopped, then waits likewise.
// It times no value.
Tally RunStream(synod::PNode& node, const Stream& stream, const std::stop_token& stop);

}  // namespace bench
