// Why a group cannot go on executing, and how its callers are told.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/text.h"
#include "synod/status.h"
#include "synod/types.h"

namespace synod {

// A failed step of execution.
struct Fault {
  // What else a fatal fault casts doubt on. Each is graver than the one before.
  enum class Doubt : std::uint8_t {
    kNothing,
    kState,  // The state holds a command that has been skipped.
    kLog,    // The log is of another history or a later release, so the replica must not vote.
  };

  Status status;
  bool fatal;  // If not, the step may be tried again.
  Doubt doubt = Doubt::kNothing;
  std::optional<Position> command{};  // The command that has failed, if that is the fault.
};

// Why a group has stopped on this node, in the words that its callers hear.
Status GroupStopped(GroupId group, const auto&... cause) {
  return Error(StatusCode::kGroupStopped, "group ", group, " has stopped on this node: ", cause...);
}

inline Status Quarantined(GroupId group, const std::string& why) {
  return GroupStopped(group, why, ". It keeps that state until the replica is rebuilt");
}

// Why a replica stops whose state holds a command that has been skipped.
inline Status HoldsSkipped(Position position) {
  return Error(StatusCode::kCorruption, "its state is past command ", position,
               ", which the other members have skipped");
}

}  // namespace synod
