#include "storage/shared/segment_supply.h"

#include <utility>

#include "base/check.h"

namespace synod::storage {

bool SegmentSupply::OrderNext(const Clock& clock) {
  if (next_state_ != NextState::kNone || clock.Now() < retry_at_) return false;
  next_state_ = NextState::kOrdered;
  return true;
}

void SegmentSupply::OnPrepared(NewSegment segment) {
  SYNOD_CHECK(next_state_ == NextState::kOrdered && segment.file);
  next_ = std::move(segment);
  next_state_ = NextState::kReady;
}

void SegmentSupply::OnPreparingFailed(Time now) {
  SYNOD_CHECK(next_state_ == NextState::kOrdered);
  next_state_ = NextState::kNone;
  retry_at_ = now + kRetry;
}

NewSegment SegmentSupply::WithdrawNext() {
  next_state_ = NextState::kNone;
  return std::exchange(next_, {});
}

void SegmentSupply::SetRestart(NewSegment segment) {
  SYNOD_CHECK(!has_restart() && segment.file);
  restart_ = std::move(segment);
}

NewSegment SegmentSupply::WithdrawRestart() { return std::exchange(restart_, {}); }

void SegmentSupply::HandOver(SegmentWriter& writer) {
  if (has_restart()) writer.Start(WithdrawRestart(), writer.ends().end);
  writer.Retire(retired_);
  if (next_state_ == NextState::kReady && writer.wants_next_segment()) {
    writer.SetNextSegment(WithdrawNext());
  }
}

}  // namespace synod::storage
