#pragma once

#include <map>
#include <memory>
#include <vector>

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

 private:
  const std::vector<StateMachineEntry>& entries_;
};

}  // namespace synod
