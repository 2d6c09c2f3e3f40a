#pragma once

#include "group/env/group_log.h"
#include "group/env/heartbeats.h"
#include "group/env/messenger.h"
#include "instance/context.h"

namespace synod {

// Carries out the effects that a group's Instance has asked for in one turn, and so leaves the
// Output empty for the next group. Loop only.
class OutputFlusher {
 public:
  OutputFlusher(GroupId group, Output& output, GroupLog& log, Heartbeats& heartbeats,
                const Messenger& messenger)
      : group_(group), output_(output), log_(log), heartbeats_(heartbeats), messenger_(messenger) {}

  Output& output() { return output_; }

  // The log will have no gap through `stored` once the writes are synced.
  void Flush(InstanceId stored);

  // For a group that has stopped. Stores only a new membership, and sends only the release.
  void FlushWhileStopped();

 private:
  void Store(Output& output, InstanceId stored);

  const GroupId group_;
  Output& output_;
  GroupLog& log_;
  Heartbeats& heartbeats_;
  const Messenger& messenger_;
};

}  // namespace synod
