#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "group/catchup/log_replayer.h"
#include "group/maintenance.h"

namespace synod {

// Makes a group's Maintenance when there is first a need for it. A replica that has only elected
// masters has nothing to maintain, and is a third smaller without. Loop only, unless noted.
class LazyMaintenance {
 public:
  LazyMaintenance(GroupId group, const GroupEnv& env, const Maintenance::Parts& parts,
                  const StoredCheckpoint& stored, StateRecord state);
  LazyMaintenance(const LazyMaintenance&) = delete;
  LazyMaintenance& operator=(const LazyMaintenance&) = delete;
  ~LazyMaintenance() { delete Find(); }

  // Any thread. These make it if need be.
  Maintenance& operator*() {
    Maintenance* const made = Find();
    return made != nullptr ? *made : Make();
  }
  Maintenance* operator->() { return &**this; }

  // Any thread. Null if it has not been made.
  Maintenance* Find() const { return made_.load(std::memory_order_acquire); }

  // Any thread. Whether a rebuild has been asked for, and has yet to end.
  bool rebuilding() const { return Find() != nullptr && !Find()->rebuilder().calls().empty(); }

  // As in the Checkpointer and the ExecutionSupervisor.
  std::shared_ptr<const Checkpoint> checkpoint() const {
    return Find() != nullptr ? Find()->checkpointer().current() : nullptr;
  }
  bool adopting() const { return Find() != nullptr && Find()->checkpointer().adopting(); }
  bool jumping() const { return Find() != nullptr && Find()->checkpointer().jumping(); }
  bool erasure_synced() const {
    return Find() != nullptr && Find()->checkpointer().erasure_synced();
  }
  bool halted() const { return Find() != nullptr && Find()->supervisor().halted(); }
  void TakeSkips();

  // As in Maintenance. TendLog also replays the log, which any replica does after a start.
  bool Supervise(const Applier::Progress& progress, Time now);
  bool TendLog(const Applier::Progress& progress, const std::vector<Output::PageRequest>& fetches,
               Time now);

  // Any thread, once the node has stopped. Ends all calls, and refuses later ones.
  void CloseCalls(const Status& why);

 private:
  Maintenance& Make();
  bool IsNeeded(const Applier::Progress& progress) const;

  std::atomic<Maintenance*> made_ = nullptr;  // Owned.
  std::atomic<bool> closed_ = false;
  const GroupId group_;
  const GroupEnv& env_;
  const Maintenance::Parts parts_;
  const Time started_;
  LogReplayer replayer_;
};

}  // namespace synod
