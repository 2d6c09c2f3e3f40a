#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "group/group_env.h"
#include "node/datadir/group_records.h"
#include "node/loop/loop_inbox.h"
#include "node/loop/write_batcher.h"

namespace synod {

// What a node still knows of the groups whose replicas it has dropped. It has the files of their
// on-disk state machines deleted, across crashes too. Loop only.
class Departures {
 public:
  // The references must outlive it.
  Departures(const GroupEnv& env, LoopInbox& inbox, WriteBatcher& writer)
      : env_(env), inbox_(inbox), writer_(writer) {}

  // The replica has begun to go.
  void OnSaved(GroupId group, const Departure& departure) { left_[group].departure = departure; }

  // Its departure is durable and its state machines are gone.
  void OnFreed(GroupId group, Vetting vetting, StateRecord state);

  // In each round. Returns when it next needs one.
  Time Advance(Time now);

  // Whether the files of `group` have yet to be deleted. It cannot return until then.
  bool Deletes(GroupId group) const;

  // What a group that arrives starts from. True in `returns` if it has been here before.
  StoredGroup TakeForArrival(GroupId group, bool& returns);

 private:
  struct Left {
    Departure departure;
    Vetting vetting = Vetting::kDone;
    StateRecord state{};
  };

  void OnDeleted(GroupId group, const Result<MachineFiles>& files);

  const GroupEnv& env_;
  LoopInbox& inbox_;
  WriteBatcher& writer_;
  std::map<GroupId, Left> left_;
  std::vector<GroupId> due_;     // Their files are to be deleted in this round,
  std::vector<GroupId> failed_;  // and theirs at `retry_at_`.
  Time retry_at_ = kNever;
};

}  // namespace synod
