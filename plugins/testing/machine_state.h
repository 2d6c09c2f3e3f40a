// A state machine's state as text, in the ways that a TestCluster compares.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "synod/testing/test_cluster.h"

namespace synod::testing {

struct MachineState {
  std::optional<std::string> description{};  // By TestClusterOptions::describe, or its snapshot.
  std::optional<std::uint64_t> digest_version{};
  std::string digest_items{};  // Sorted.
};

// Between two Executes. The snapshot is used only if there is neither `describe` nor a digest.
Result<MachineState> StateOf(Smid smid, StateMachine& machine,
                             const decltype(TestClusterOptions::describe)& describe);

// Empty if they are equal, as far as they can be compared. Otherwise it says where they differ.
std::string DifferenceOf(const MachineState& left, const MachineState& right);

}  // namespace synod::testing
