#pragma once

namespace synod {

// How many of a node's groups are in each condition. The groups keep these. Loop only.
struct GroupCounts {
  int led = 0;         // This node is the master.
  int recovering = 0;  // This node has a seat that it cannot fill yet.
  int damaged = 0;     // This node has a seat, and damage to repair.
  int leaving = 0;     // This node was removed, and the new members still need it.
  int behind = 0;      // This node has to fetch values, or has no master to tell it so.
};

}  // namespace synod
