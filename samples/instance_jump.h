// How a sample tells that its cluster was made by `synodctl restore` or `recover`.
#pragma once

#include <cstdint>

namespace samples {

// A restore or recovery moves instances and terms to the microseconds since 1970, which is further
// than any counter of the former cluster has come. Without one, they never get near this bound.
inline bool HasJumped(std::uint64_t instance_or_term) {
  return instance_or_term >= std::uint64_t{1} << 40;
}

}  // namespace samples
