#include "group/env/machine_factory.h"

#include <utility>

#include "base/exception.h"
#include "base/text.h"

namespace synod {

Result<StateMachines> MachineFactory::Make(GroupId group) const {
  StateMachines machines;
  for (const auto& [smid, factory] : entries_) {
    try {
      if (auto machine = factory(group)) machines[smid] = std::move(machine);
    } catch (...) {
      return Error(StatusCode::kStateMachineError, "the factory of SMID ", smid,
                   " threw for group ", group, ": ", DescribeException());
    }
  }
  return machines;
}

}  // namespace synod
