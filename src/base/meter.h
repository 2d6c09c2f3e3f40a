#pragma once

#include <chrono>
#include <cstdint>

#include "base/time.h"
#include "synod/metrics.h"
#include "synod/status.h"

namespace synod {

// In the order of ListMetrics. The refusals follow them there.
enum class Series : std::uint8_t {
  kWaitStage,
  kSendStage,
  kSyncStage,
  kMajorityStage,
  kExecuteStage,
  kProposalSeconds,
  kCommands,
  kBatchValues,
  kBatchBytes,
  kLoopSeconds,
  kCallsQueue,
  kForwardedQueue,
  kDeferredQueue,
  kUnchosenQueue,
  kChosenQueue,
  kPagesQueue,
  kAnswersQueue,
  kLogQueue,
  kSendQueue,
  kElections,
  kElectionsWon,
  kGroups,
  kGroupsLed,
  kGroupsWithoutMaster,
  kGroupsFailing,
  kExecuteLag,
  kReplicaLag,
  kCheckpointsWritten,
  kCheckpointsReceived,
  kCheckpointsFailed,
  kCheckpointSeconds,
  kLogBytes,
  kDiskFreeBytes,
  kDiskWorks,
  kPeersUp,
  kPeersDown,
  kLive,
  kReady,
  kSafeToStop,
  kUnknownOutcomes,
  kValuesRepaired,
  kRecordsRepaired,
  kCheckpointsRepaired,
  kReplicasRebuilt,
  kGroupsDamaged,
  kScrubs,
  kDirectoryTrusted,
  kClockAgrees,
  kGroupsDivergent,
  kComparisons,
  kDroppedLogLines,
  kFirstRefusal,
};

// The library's side of Metrics. It does nothing without one. Thread-safe and cheap to copy.
class Meter {
 public:
  explicit Meter(Metrics* metrics = nullptr) : metrics_(metrics) {}

  bool on() const { return metrics_ != nullptr; }

  void Record(Series series, std::uint64_t value = 1) const {
    if (on()) Send(series, static_cast<double>(value));
  }
  void Record(Series series, Duration elapsed) const {
    if (on()) Send(series, std::chrono::duration<double>(elapsed).count());
  }

  // A call has failed, and will have no effect.
  void CountRefusal(StatusCode cause) const;

 private:
  void Send(Series series, double value) const;

  Metrics* metrics_;
};

}  // namespace synod
