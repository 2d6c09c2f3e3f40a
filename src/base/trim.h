#pragma once

#include <cstdint>

namespace synod {

// No log reaches this instance. A destroyed group is trimmed through it, and has no entry again.
inline constexpr std::uint64_t kFinalTrim = std::uint64_t{1} << 62;

}  // namespace synod
