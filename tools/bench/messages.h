// What the benchmark and its nodes send each other, as lines of JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "bench/costs.h"
#include "bench/figures.h"
#include "bench/load.h"
#include "bench/replica.h"

namespace bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ledger, count, digest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Histogram, counts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Load, groups, callers, blocking, value_bytes, seconds,
                                   per_second, reading, expected)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stream, value_bytes, count, per_second, group)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Audit, ledger, state_bytes, state_hash, executed, restores, held)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Startup, start_seconds, total_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, acknowledged, latencies, reads, failure, failures, doubts,
                                   offered, served, refusals, began, ended)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Costs, cpu_seconds, loop_seconds, instances, system_calls, syncs,
                                   allocations, disk_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Figures, per_second, p50_us, p99_us)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Vitals, peak_bytes, written_bytes, term, checkpoint, trimmed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Footprint, disk_bytes, resident_bytes)

}  // namespace bench
