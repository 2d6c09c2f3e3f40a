#pragma once

#include <chrono>
#include <cstdint>

#include "base/runtime.h"
#include "storage/segments/directory.h"
#include "storage/segments/segment_writer.h"

namespace synod::storage {

// The segments on their way from the background executor, which makes them, to the writer: the next
// one, prepared ahead so that no write waits for it, and the one to restart on after a failure.
// Not thread-safe. It does no I/O: what it gives up is returned, for the caller to close unlocked.
class SegmentSupply {
 public:
  static constexpr Duration kRetry = std::chrono::milliseconds(100);

  // True if the caller is to have the next segment prepared, and then to report the outcome.
  bool OrderNext(const Clock& clock);
  void OnPrepared(NewSegment segment);
  void OnPreparingFailed(Time now);

  // Gives up the next segment, if there is one.
  NewSegment WithdrawNext();

  // The log has been reopened on `segment`.
  void SetRestart(NewSegment segment);
  bool has_restart() const { return restart_.file != nullptr; }
  NewSegment WithdrawRestart();

  // The writer is to leave this damaged segment, so that it can be replaced.
  void Retire(std::uint64_t sequence) { retired_ = sequence; }

  // Before each write. Gives `writer` whatever it needs of the above.
  void HandOver(SegmentWriter& writer);

 private:
  // kNone -> kOrdered -> kReady -> kNone. A failure to prepare, or a withdrawal, leads to kNone.
  enum class NextState : std::uint8_t { kNone, kOrdered, kReady };

  NextState next_state_ = NextState::kNone;
  NewSegment next_;  // Has a file exactly in kReady.
  Time retry_at_ = Time::min();
  NewSegment restart_;
  std::uint64_t retired_ = 0;
};

}  // namespace synod::storage
