#pragma once

#include <cstdint>
#include <limits>
#include <utility>

#include "base/fifo.h"
#include "group/apply/applier.h"
#include "group/env/host.h"

namespace synod {

// On-disk state machines outlive a crash, and may outlive the log. This keeps them from running
// ahead of what the log needs in order to judge their files at the next start. Loop only.
class ExecutionGuard {
 public:
  ExecutionGuard(GroupId group, GroupContext& context, Applier& applier, Vetting vetting);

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
  GroupContext& context_;
  Applier& applier_;
  Vetting vetting_;
  bool storing_ = false;
  bool held_ = false;
  Fifo<Barrier> barriers_;
  InstanceId limit_ = kNoLimit;
};

}  // namespace synod
