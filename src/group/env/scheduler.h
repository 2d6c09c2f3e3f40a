#pragma once

#include <memory>

#include "base/runtime.h"
#include "synod/types.h"

namespace synod {

class GroupApi;

// Keeps a group that has been destroyed or has left from being freed while the node runs. Whatever
// uses a group or a part of one off the loop, such as a task that captures `this`, must hold a pin.
// A pin leads only to the part of the group that any thread may call.
using GroupPin = std::shared_ptr<GroupApi>;

// How other threads get a group a turn on the loop. Thread-safe.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // From the group's turn, or while another pin is held.
  virtual GroupPin Pin(GroupId group) const = 0;

  // The rest may run a round on the calling thread, so the caller must hold no lock.

  // The group gets a full turn soon.
  virtual void Wake(GroupId group) = 0;

  // The group gets a fast turn, perhaps only in the next round that takes new values.
  virtual void WakeToPropose(GroupId group) = 0;

  // Likewise for a group's proposals while this node is no member.
  virtual void WakeToRoute(GroupId group) = 0;

  // The nodes outside the group that wait for this replica are told its news.
  virtual void WakeWatchers(GroupId group) = 0;

  // `task` runs in the group's next turn, unless the node halts first.
  virtual void Post(GroupId group, Task task) = 0;
};

}  // namespace synod
