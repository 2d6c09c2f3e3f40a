// The medians of the runs, and their ratios to the ceiling.
#pragma once

#include <string>
#include <vector>

#include "bench/throughput.h"

namespace bench {

std::string FormatTable(const std::vector<Comparison>& comparisons);
std::string FormatJson(const std::vector<Comparison>& comparisons, const Settings& settings);

}  // namespace bench
