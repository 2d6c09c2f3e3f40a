#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "group/format/state_records.h"
#include "synod/options.h"

namespace synod {

using StateMachines = std::map<Smid, std::unique_ptr<StateMachine>>;

// Makes a group's state machines with the user's factories.
class MachineFactory {
 public:
  // `entries` must outlive it.
  explicit MachineFactory(const std::vector<StateMachineEntry>& entries) : entries_(entries) {}

  // Fails if a factory throws. Factories may be slow and are never called at the same time, so once
  // the node has started this is for Services::transfers only.
  Result<StateMachines> Make(GroupId group) const;

  // Has new objects delete the files of a group that has left. They stay, and the result is kKept,
  // if a machine does not implement that or its files name a cluster other than `clusters`.
  Result<MachineFiles> DeleteFiles(GroupId group, const std::vector<std::uint64_t>& clusters) const;

 private:
  const std::vector<StateMachineEntry>& entries_;
};

}  // namespace synod
