#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace synod {

// How many of a node's groups are in each condition. The groups keep these. Loop only.
struct GroupCounts {
  int led = 0;         // This node is the master.
  int recovering = 0;  // This node has a seat that it cannot fill yet.
  int damaged = 0;     // This node has a seat, and damage to repair.
  int leaving = 0;     // This node was removed, and the new members still need it.
  int behind = 0;      // This node has to fetch values, or has no master to tell it so.
  int left = 0;        // This node is no member, and still keeps its replica.

  // How many of its created groups have each number of members.
  std::map<std::size_t, int> created_by_size{};

  // Not a count of groups: it rises whenever one has other members, stops or is dropped.
  std::uint64_t changes = 0;
};

}  // namespace synod
