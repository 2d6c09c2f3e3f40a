#pragma once

#include <cstdint>

namespace synod {

// A turn is one group's run within a round of the loop. Each kind does all that those before it do.
enum class Turn : std::uint8_t {
  kFast,  // For new values, their messages and their syncs.
  kFull,  // For anything else.
  kTick,  // For the group's timers, a change in the PeerView or a release.
};

// When a group wants its next tick.
enum class TickNeed : std::uint8_t {
  kNone,
  kSoon,  // It only moves values, and can wait in line with the many groups that do.
  kNext,
};

}  // namespace synod
