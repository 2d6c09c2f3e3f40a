#pragma once

#include <cstdint>
#include <limits>

#include "base/fifo.h"
#include "group/apply/applier.h"
#include "group/env/cluster_identity.h"
#include "group/env/group_log.h"

namespace synod {

// On-disk state machines outlive a crash, and may outlive the log. This holds execution back
// until the log durably has what the next start needs in order to judge the machines' files: that
// they were vetted as this cluster's, and the syncs that Output::sync_before_executing asks for.
// Loop only.
class ExecutionGuard {
 public:
  ExecutionGuard(GroupId group, const ClusterIdentity& cluster, GroupLog& log, Applier& applier,
                 Vetting vetting);

  Vetting vetting() const { return vetting_; }

  // Lets the machines open, once the node knows its cluster.
  void Open(const Membership& membership);

  // Before the group stores anything else, so that a log with votes and no record of a vetting is
  // one from release 1.0.
  void BeginVetting();

  // Before the values that `output` has chosen go to the applier. `chosen` is the mark before them.
  void OnOutput(Output& output, InstanceId chosen);

  // True if more may be executed now.
  bool OnSynced(std::uint64_t sync);

  // With `held`, nothing more is executed, since the state is about to be replaced.
  void Advance(const Applier::Progress& progress, bool held);

 private:
  static constexpr InstanceId kNoLimit = std::numeric_limits<InstanceId>::max();

  // Nothing beyond `limit` is executed until `sync` is done.
  struct Barrier {
    std::uint64_t sync;
    InstanceId limit;
  };

  bool UpdateLimit();

  const GroupId group_;
  const ClusterIdentity& cluster_;
  GroupLog& log_;
  Applier& applier_;
  Vetting vetting_;
  bool saving_done_ = false;  // Vetting::kDone has gone to the log, though perhaps not to the disk.
  bool held_ = false;         // See Advance.
  Fifo<Barrier> barriers_;
  InstanceId limit_ = kNoLimit;  // As the applier has it.
};

}  // namespace synod
