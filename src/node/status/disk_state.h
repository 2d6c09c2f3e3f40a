#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "base/text.h"
#include "storage/log.h"
#include "synod/node_status.h"

namespace synod {

// What is known of the disk and the data directory, and which calls are refused because of that.
// Thread-safe.
class DiskState {
 public:
  bool failed() const { return failed_; }

  // Why proposals are refused, if they are. Cheap while they are not.
  Status ProposalRefusal() const {
    if (!refuses_proposals_) return Status::Ok();
    const MutexLock lock(mutex_);
    if (Status own = OwnTrouble(); !own.ok() || full_peers_.empty()) return own;
    return Error(StatusCode::kNoSpace, "no majority has room: the disk is full on node ",
                 Join(full_peers_));
  }

  // Why reads that are not local are refused, if they are.
  Status ReadRefusal() const {
    if (!aside_) return Status::Ok();
    return {StatusCode::kNoSpace,
            "this node's disk is nearly full, and the others go on without it"};
  }

  // Why every call on a group is refused, if so. Cheap while they are not.
  Status DirectoryRefusal() const {
    if (!refuses_all_) return Status::Ok();
    const MutexLock lock(mutex_);
    return directory_refusal_;
  }

  void SetDirectoryRefusal(Status why) {
    const MutexLock lock(mutex_);
    if (retired_) return;
    refuses_all_ = !why.ok();
    directory_refusal_ = std::move(why);
  }

  // Likewise, for good.
  void Retire(Status why) {
    SetDirectoryRefusal(std::move(why));
    const MutexLock lock(mutex_);
    retired_ = true;
  }

  // This node's disk is full, and the other nodes go on without it.
  void SetStandsAside(bool aside) { aside_.store(aside, std::memory_order_relaxed); }

  void Describe(NodeStatus& status) const {
    const MutexLock lock(mutex_);
    status.disk = OwnTrouble();
    status.log_bytes = usage_.bytes;
    for (const LogUsage::Pin& pin : usage_.pins) status.pinning_groups.push_back(pin.group);
  }

  // An OK status says that the log has recovered.
  void SetFailure(Status failure) {
    const MutexLock lock(mutex_);
    failure_ = std::move(failure);
    UpdateFlags();
  }

  void SetUsage(LogUsage usage) {
    const MutexLock lock(mutex_);
    usage_ = std::move(usage);
    UpdateFlags();
  }

  // The peers whose disks are full, if that leaves no majority with room.
  void SetFullPeers(std::vector<NodeId> peers) {
    const MutexLock lock(mutex_);
    full_peers_ = std::move(peers);
    UpdateFlags();
  }

 private:
  void UpdateFlags() SYNOD_REQUIRES(mutex_) {
    failed_ = !failure_.ok();
    refuses_proposals_ = failed_ || usage_.disk_full || !full_peers_.empty();
  }

  Status OwnTrouble() const SYNOD_REQUIRES(mutex_) {
    if (!failure_.ok() || !usage_.disk_full) return failure_;
    return {StatusCode::kNoSpace, "this node's disk is nearly full"};
  }

  std::atomic<bool> aside_ = false;

  // These follow from the guarded fields, and spare callers the lock while all is well.
  std::atomic<bool> failed_ = false;
  std::atomic<bool> refuses_all_ = false;
  std::atomic<bool> refuses_proposals_ = false;

  mutable Mutex mutex_;
  Status failure_ SYNOD_GUARDED_BY(mutex_);
  bool retired_ SYNOD_GUARDED_BY(mutex_) = false;
  Status directory_refusal_ SYNOD_GUARDED_BY(mutex_);
  LogUsage usage_ SYNOD_GUARDED_BY(mutex_);
  std::vector<NodeId> full_peers_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
