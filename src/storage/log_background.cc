// The work of the log's background executor.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "storage/shared_log.h"

namespace synod::storage {
namespace {

constexpr Duration kIdleHousekeeping = std::chrono::seconds(1);
constexpr Duration kSegmentRetry = std::chrono::milliseconds(100);

}  // namespace

// Without room for the next segment, the present one goes on for as long as it takes writes.
void SharedLog::PrepareSegment(LogPosition ended) {
  Result<NewSegment> segment = housekeeper_.AddSegment(ended);
  const Time now = environment_.clock.Now();
  Lock lock(mutex_);
  if (segment.ok()) {
    next_segment_ = std::move(segment).value();
    return;
  }
  next_segment_ordered_ = false;
  next_segment_retry_ = now + kSegmentRetry;
  housekeeping_due_ = Time::min();
  lock.unlock();
  if (segment.status().code() != StatusCode::kNoSpace || directory_.in_doubt()) {
    FailOn(segment.status());
  }
}

Status SharedLog::IndexWritten() {
  Lock lock(mutex_);
  const Written written = queue_.TakeUnindexed();
  lock.unlock();
  return catalog_.Add(written);
}

Status SharedLog::UpdateIndex() {
  Lock lock(mutex_);
  indexing_ordered_ = false;
  lock.unlock();
  SYNOD_RETURN_IF_ERROR(IndexWritten());
  return catalog_.Flush();
}

void SharedLog::KeepHouse() {
  const Time now = environment_.clock.Now();
  Lock lock(mutex_);
  housekeeping_ordered_ = false;
  housekeeping_due_ = now + kIdleHousekeeping;
  const bool ran_out_of_space = std::exchange(ran_out_of_space_, false);
  const bool works = failure_.ok();
  lock.unlock();
  if (ran_out_of_space) housekeeper_.space().OnNoSpace();
  FailOn(housekeeper_.CheckSpace());
  if (works) {
    const Status status = Shrink();
    if (status.code() != StatusCode::kNoSpace || directory_.in_doubt()) FailOn(status);
  }
  ReportUsage();
}

// One piece is copied at a time, and the write that takes it orders the next.
Status SharedLog::Shrink() {
  Lock lock(mutex_);
  const bool copying = queue_.copies_unsynced();
  const std::uint64_t horizon = copy_horizon_;
  lock.unlock();
  SYNOD_RETURN_IF_ERROR(IndexWritten());
  SYNOD_RETURN_IF_ERROR(housekeeper_.FreeDeadSegments());
  if (copying) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(std::vector<Record> copies, housekeeper_.NextCopies(horizon));
  if (copies.empty()) return Status::Ok();
  // Only this thread indexes, so whatever is newer than the copies is still in the queue.
  lock.lock();
  queue_.AppendCopies(std::move(copies));
  WakeWriter(lock);
  return Status::Ok();
}

void SharedLog::ReportUsage() {
  // A lost index has failed the log. Reopening rebuilds it, at its own pace.
  if (!environment_.on_usage || !catalog_.has_index()) return;
  Result<std::optional<LogUsage>> usage = housekeeper_.NewUsage();
  FailOn(usage.status());
  if (usage.ok() && usage.value()) environment_.on_usage(std::move(*usage.value()));
  if (!housekeeper_.usage_postponed()) return;
  const Time soon = environment_.clock.Now() + Housekeeper::kUsageInterval;
  const Lock lock(mutex_);
  housekeeping_due_ = std::min(housekeeping_due_, soon);
}

// The writer has stopped, and any segment that it had ordered has been prepared by now.
void SharedLog::Reopen() {
  Lock lock(mutex_);
  const SegmentWriter::Ends ends = stopped_at_;
  NewSegment unused = std::exchange(next_segment_, {});
  next_segment_ordered_ = false;
  lock.unlock();
  unused = {};
  Result<NewSegment> segment = CheckAndStartAfter(ends);
  if (!segment.ok()) environment_.reporter.Debug("cannot reopen the log: ", segment.status());
  lock.lock();
  failure_ = segment.status();
  if (segment.ok()) restart_segment_ = std::move(segment).value();
  writer_stopped_ = false;
  reopening_ordered_ = false;
  WakeWriter(lock);
}

// The failed write is cut off unread: its pages may be in the cache and never reach the disk.
Result<NewSegment> SharedLog::CheckAndStartAfter(const SegmentWriter::Ends& ends) {
  SYNOD_RETURN_IF_ERROR(directory_.CheckSegments());
  if (options_.unsafe_disable_sync) SYNOD_RETURN_IF_ERROR(directory_.SyncOpenSegments());
  SYNOD_RETURN_IF_ERROR(IndexWritten());
  SYNOD_RETURN_IF_ERROR(catalog_.CheckEnd(ends.last_write));
  SYNOD_RETURN_IF_ERROR(catalog_.Flush());
  // Rare: the log goes on in a new segment after a failed write or sync.
  return housekeeper_.StartAfter(ends.positions());
}

void SharedLog::FailOn(const Status& status) {
  if (status.ok()) return;
  Lock lock(mutex_);
  if (failure_.ok()) failure_ = status;
  WakeWriter(lock);
}

}  // namespace synod::storage
