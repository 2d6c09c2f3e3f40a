#include "group/env/machine_factory.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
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

// Files that are too damaged to name their cluster are of no use to anyone.
Result<MachineFiles> MachineFactory::DeleteFiles(GroupId group,
                                                 const std::vector<std::uint64_t>& clusters) const {
  SYNOD_ASSIGN_OR_RETURN(const StateMachines machines, Make(group));
  MachineFiles left = MachineFiles::kNone;
  for (const auto& [smid, machine] : machines) {
    auto* const on_disk = dynamic_cast<OnDiskStateMachine*>(machine.get());
    if (on_disk == nullptr) continue;
    try {
      const Status opened = on_disk->StoredPosition().status();
      const Result<std::uint64_t> cluster = opened.ok() ? on_disk->StoredCluster() : opened;
      if (!cluster.ok() && cluster.status().code() != StatusCode::kCorruption) {
        return cluster.status();
      }
      const bool foreign = cluster.ok() && cluster.value() != 0 &&
                           std::ranges::count(clusters, cluster.value()) == 0;
      const Status deleted = foreign ? Status::Ok() : on_disk->DeleteFiles();
      if (foreign || deleted.code() == StatusCode::kUnsupported) {
        left = MachineFiles::kKept;
      } else if (!deleted.ok()) {
        return deleted;
      }
    } catch (...) {
      return Error(StatusCode::kStateMachineError, "SMID ", smid, " threw: ", DescribeException());
    }
  }
  return left;
}

}  // namespace synod
