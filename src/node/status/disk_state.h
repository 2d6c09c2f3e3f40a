#pragma once

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "base/text.h"
#include "storage/log.h"
#include "synod/node_status.h"

namespace synod {

// What the log has said about the disk, for the loop and for callers. Thread-safe.
class DiskState {
 public:
  bool failed() const { return failed_; }

  // Why proposals are refused, if they are. Cheap while they are not.
  Status Refusal() const {
    if (!refusing_) return Status::Ok();
    const std::lock_guard lock(mutex_);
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
    if (!out_) return Status::Ok();
    const std::lock_guard lock(mutex_);
    return directory_refusal_;
  }

  void SetDirectoryRefusal(Status why) {
    const std::lock_guard lock(mutex_);
    out_ = !why.ok();
    directory_refusal_ = std::move(why);
  }

  void set_aside(bool aside) { aside_.store(aside, std::memory_order_relaxed); }

  void Describe(NodeStatus& status) const {
    const std::lock_guard lock(mutex_);
    status.disk = OwnTrouble();
    status.log_bytes = usage_.bytes;
    for (const LogUsage::Pin& pin : usage_.pins) status.pinning_groups.push_back(pin.group);
  }

  // An OK status says that the log has recovered.
  void SetFailure(Status failure) { Set(failure_, std::move(failure)); }
  void SetUsage(LogUsage usage) { Set(usage_, std::move(usage)); }
  void SetFullPeers(std::vector<NodeId> peers) { Set(full_peers_, std::move(peers)); }

 private:
  template <typename T>
  void Set(T& field, T value) {
    const std::lock_guard lock(mutex_);
    field = std::move(value);
    failed_ = !failure_.ok();
    refusing_ = failed_ || usage_.disk_full || !full_peers_.empty();
  }

  Status OwnTrouble() const {
    if (!failure_.ok() || !usage_.disk_full) return failure_;
    return {StatusCode::kNoSpace, "this node's disk is nearly full"};
  }

  std::atomic<bool> failed_ = false;
  std::atomic<bool> aside_ = false;
  std::atomic<bool> out_ = false;
  std::atomic<bool> refusing_ = false;
  mutable std::mutex mutex_;
  Status failure_;
  Status directory_refusal_;
  LogUsage usage_;
  std::vector<NodeId> full_peers_;
};

}  // namespace synod
