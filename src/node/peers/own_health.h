#pragma once

#include <cstdint>
#include <utility>

#include "node/peers/directory_guard.h"
#include "node/peers/founding.h"
#include "node/wire/envelope.h"

namespace synod {

// Whether this node can vote, and what its heartbeats say of its health. Loop only.
class OwnHealth {
 public:
  // The references must outlive it.
  OwnHealth(const Founding& founding, const DirectoryGuard& guard, bool auto_readmit)
      : founding_(founding), guard_(guard), auto_readmit_(auto_readmit) {}

  // `whole` and `behind` are as in Heartbeat.
  void SetDisk(bool works, bool full, bool whole) {
    disk_works_ = works;
    disk_full_ = full;
    whole_ = whole;
  }
  void SetBehind(bool behind) { behind_ = behind; }
  void SetOthersHaveRoom(bool have_room) { others_have_room_ = have_room; }

  // Both return whether the value has changed.
  bool SetSlow(bool slow) { return std::exchange(disk_slow_, slow) != slow; }
  bool SetPriority(std::uint32_t priority) {
    return std::exchange(priority_, priority) != priority;
  }

  bool disk_full() const { return disk_full_; }
  bool disk_slow() const { return disk_slow_; }
  std::uint32_t priority() const { return priority_; }
  bool auto_readmit() const { return auto_readmit_; }

  // A node with a full disk stands aside if the others can do without it. If not, it stays, so that
  // reads go on.
  bool StandsAside() const { return disk_full_ && others_have_room_; }

  // Whether this node can vote right now, and whether it also has all its data.
  bool IsFit() const {
    return disk_works_ && founding_.founded() && guard_.trusted() && !StandsAside();
  }
  bool IsSound() const { return IsFit() && whole_; }

  // Groups see IsFit as of the last Refresh, which returns whether that has changed.
  bool Refresh() { return std::exchange(up_, IsFit()) != IsFit(); }
  bool up() const { return up_; }

  void Describe(Heartbeat& heartbeat) const {
    heartbeat.fit = IsFit();
    heartbeat.priority = priority_;
    heartbeat.disk_full = disk_full_;
    heartbeat.disk_slow = disk_slow_;
    heartbeat.whole = whole_;
    heartbeat.behind = behind_;
    heartbeat.auto_readmit = auto_readmit_;
  }

 private:
  const Founding& founding_;
  const DirectoryGuard& guard_;
  const bool auto_readmit_;

  // Independent facts, each as last set.
  std::uint32_t priority_ = 1;
  bool disk_works_ = true;
  bool disk_full_ = false;
  bool disk_slow_ = false;
  bool whole_ = true;
  bool behind_ = true;
  bool others_have_room_ = false;

  bool up_ = false;
};

}  // namespace synod
