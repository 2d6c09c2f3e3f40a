#pragma once

#include <cstdint>
#include <set>

namespace synod {

// What the loop and its groups tell each other about room on the disk. Loop only.
struct DiskUsage {
  // Set by the loop.
  bool full = false;
  bool tight = false;  // A little more log would make the disk full.

  // Kept by the groups.
  std::uint64_t pinned_bytes = 0;  // Of log that peers still need.
  std::multiset<std::uint64_t>
      checkpoint_sizes{};  // The room that their next checkpoints may take.
};

}  // namespace synod
