#pragma once

#include <cstdint>
#include <set>

namespace synod::storage {

// The sequence numbers of the segments in which a start, a read or the scrub has found damage. The
// Housekeeper replaces them.
using DamagedSegments = std::set<std::uint64_t>;

}  // namespace synod::storage
