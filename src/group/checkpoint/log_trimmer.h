#pragma once

#include <algorithm>
#include <cstdint>

#include "group/apply/applier.h"
#include "group/apply/replay_points.h"
#include "group/checkpoint/checkpoint_store.h"
#include "group/checkpoint/peer_needs.h"
#include "group/env/disk_usage.h"
#include "group/env/settings.h"
#include "synod/node_status.h"

namespace synod {

// Decides how much of the log behind a group's checkpoint goes. The retention setting keeps some,
// unless the node needs the space. A peer that is catching up *pins* what it still needs, as far
// as the node's budget for pins allows. Loop only.
class LogTrimmer {
 public:
  LogTrimmer(const GroupSettings& settings, DiskUsage& disk, const ReplayPoints& replay_points,
             CheckpointStore& store)
      : settings_(settings), disk_(disk), replay_points_(replay_points), store_(store) {}

  // The node needs the space that this group's log takes through `instance`.
  void OnPressure(InstanceId instance) { pressure_ = std::max(pressure_, instance); }
  InstanceId pressure() const { return pressure_; }

  // Whether the node needs space that only a later checkpoint would free.
  bool under_pressure() const { return pressure_ > store_.instance(); }

  // Grants or refuses the pin that the peers ask for, in place of the last one. It must come
  // before the next two.
  void RenewPeerPin(const Applier::Progress& progress, const PeerNeeds& needs);
  void Trim();
  bool CheckpointWouldRelievePressure(const Applier::Progress& progress) const;

  // Gives the pinned bytes back to the node's budget.
  void ReleasePeerPin();

  // What holds the log back, as of the last Trim or OnCheckpointFailing.
  LogPin reason() const { return reason_; }
  NodeId pinning_peer() const { return pinning_peer_; }  // If the reason is kPeer.
  void OnCheckpointFailing(const Status& why);

 private:
  struct PeerPin {
    NodeId peer{};  // Zero if no pin is granted.
    InstanceId keep_after = 0;
    std::uint64_t bytes = 0;  // As counted in DiskUsage::pinned_bytes.

    bool granted() const { return peer != NodeId{}; }
  };

  const GroupSettings& settings_;
  DiskUsage& disk_;
  const ReplayPoints& replay_points_;
  CheckpointStore& store_;
  InstanceId pressure_ = 0;
  PeerPin pin_;
  LogPin reason_ = LogPin::kCheckpoint;
  NodeId pinning_peer_;
};

}  // namespace synod
