// The medians of the runs, and their ratios to the ceiling.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "bench/throughput.h"

namespace bench {

std::string FormatTable(const std::vector<Comparison>& comparisons);

// `scenarios` is null if none has run.
std::string FormatJson(const std::vector<Comparison>& comparisons, const Settings& settings,
                       const nlohmann::json& scenarios);

}  // namespace bench
