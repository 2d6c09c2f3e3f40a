#pragma once

#include <vector>

#include "base/runtime.h"
#include "group/format/checkpoint.h"
#include "group/format/state_records.h"
#include "instance/context.h"

namespace synod {

using PageDone = Function<void(Result<std::vector<Value>>)>;

// A group's part of the node's log. What all groups save in one round is stored in order, with one
// append at the round's end. Every callback runs in a later turn of the group. Loop only.
class GroupLog {
 public:
  virtual ~GroupLog() = default;

  // Takes the protocol's writes out of `output`. If they ask for a sync, Group::OnSynced is told of
  // that, with `stored`.
  virtual void SaveOutput(GroupId group, Output& output, InstanceId stored) = 0;

  virtual void SaveCheckpoint(GroupId group, const CheckpointRecord& record, Task on_synced) = 0;
  virtual void SaveTrim(GroupId group, InstanceId through) = 0;
  virtual void SaveChosen(GroupId group, InstanceId from, std::vector<Value> values,
                          Task on_synced) = 0;
  virtual void SaveBase(GroupId group, const Mark& mark) = 0;  // Of a checkpoint from a peer.
  virtual void SaveVetting(GroupId group, Vetting vetting, Task on_synced) = 0;
  virtual void SaveStateRecord(GroupId group, const StateRecord& record, Task on_synced) = 0;

  // Along with the final trim of a group that this node has left. If the group returns, it starts
  // with nothing but `last`, its vetting and its StateRecord.
  virtual void SaveDeparture(GroupId group, const Membership& last, MachineFiles files) = 0;

  // Reads a page of one or more values, ending at `last` or before. If the first is damaged, `done`
  // gets Corruption and the group is told to repair that value.
  virtual void ReadPage(GroupId group, InstanceId from, InstanceId last, PageDone done) = 0;
};

}  // namespace synod
