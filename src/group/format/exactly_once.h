// The rule by which a proposal that is sent many times is executed at most once, and in order.
#pragma once

#include <algorithm>
#include <cstdint>

namespace synod {

// How chosen proposals with consecutive sequence numbers follow on from those of their session that
// are already consumed.
enum class Sequencing : std::uint8_t {
  kRepeat,    // All are consumed already, or given up.
  kNext,      // The proposal that is due is among them. It and the rest are consumed.
  kAfterGap,  // The proposal that is due was lost on its way, and none may pass it.
};

// For the proposals `first` through `last`, in a run with this Run::floor. `consumed` is the last
// sequence number that the session has consumed. The replicas execute by this rule, and the sender
// applies it to learn what it must send again.
inline Sequencing JudgeSequence(std::uint64_t consumed, std::uint64_t floor, std::uint64_t first,
                                std::uint64_t last) {
  const std::uint64_t due = std::max(consumed + 1, floor);
  if (first > due) return Sequencing::kAfterGap;
  return last >= due ? Sequencing::kNext : Sequencing::kRepeat;
}

}  // namespace synod
