#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "group/apply/applier.h"
#include "group/apply/execution_guard.h"
#include "group/calls/committer.h"
#include "group/env/group_clock.h"
#include "group/io_loop.h"
#include "group/lazy_maintenance.h"
#include "instance/instance.h"

namespace synod {

// The way out of a group's Paxos Instance: takes each value that the Learner has found chosen to
// the Applier, and decides when the Applier is started. Loop only.
class ChosenDispatcher {
 public:
  // All of these outlive it.
  struct Parts {
    Instance& instance;
    const IOLoop& io_loop;
    Committer& committer;
    GroupClock& clock;
    ExecutionGuard& guard;
    Applier& applier;
    LazyMaintenance& maintenance;
    std::atomic<InstanceId>& published;  // StatusBoard::chosen.
  };

  // `budget` is Budgets::chosen.
  ChosenDispatcher(const ProtocolSettings& settings, const Budget& budget, Output& output,
                   const Parts& parts)
      : settings_(settings), budget_(budget), output_(output), parts_(parts) {}

  // Takes the chosen values out of the Output. False if they call for a full turn: one asks for
  // digests, or will have to be read back from the log.
  bool TakeChosen(Time now);

  // At a master, after this turn's new values have been proposed. Tells the nodes whose proposals
  // were chosen at once, unless the chosen mark is already riding on a new Accept.
  void AnnounceToOrigins();

  // The next StartExecuting starts the Applier, whatever has gathered.
  void ExecuteNow() { urgent_ = true; }
  void ExecuteIfOverdue(Time now) { urgent_ |= now >= execute_by_; }

  // To follow the turn once the round's messages and writes are on their way. Adds the Applier's
  // slice to `slices`, if it is to run.
  void StartExecuting(std::vector<Task>& slices);

 private:
  void NoteRun(const Run& run, Time now);

  const ProtocolSettings& settings_;
  const Budget& budget_;
  Output& output_;
  const Parts parts_;

  std::vector<NodeId> waiting_origins_;  // Other nodes whose proposals this turn has found chosen.
  std::size_t gathered_bytes_ = 0;       // Chosen since the Applier was last started.
  Time execute_by_ = kNever;             // When the first of those values has waited long enough.
  bool urgent_ = false;                  // See ExecuteNow.
};

}  // namespace synod
