// Values from which several targets make seeds.
#pragma once

#include "instance/membership.h"

namespace synod::fuzz {

inline constexpr Ballot kBallot{1, 300, NodeId{2}, 7};
inline constexpr Mark kMark{5, 0x0102030405060708};

inline Membership OneOfEachRole() {
  return {.version = 4,
          .voters = {NodeId{300}},
          .seats = {{NodeId{1}, DirectoryId{11}}, {NodeId{300}, DirectoryId{12}}},
          .former = {NodeId{2}},
          .cause = 13,
          .since = 6,
          .decided = kBallot};
}

}  // namespace synod::fuzz
