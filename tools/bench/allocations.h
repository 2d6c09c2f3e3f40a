// Counts the calls of operator new, which allocations.cc replaces for the whole program.
#pragma once

#include <cstdint>

namespace bench {

// Before the process starts a thread.
void StartCountingAllocations();

std::uint64_t CountedAllocations();

}  // namespace bench
