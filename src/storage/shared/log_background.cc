// The work of the log's background executor.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "storage/shared/shared_log.h"

namespace synod::storage {
namespace {

constexpr Duration kIdleHousekeeping = std::chrono::seconds(1);
constexpr Duration kPlaceCheckInterval = std::chrono::milliseconds(500);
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
  bool works = failure_.ok();
  lock.unlock();
  if (ran_out_of_space) housekeeper_.space().OnNoSpace();
  FailOn(housekeeper_.CheckSpace());
  if (works && now >= check_place_at_) {
    check_place_at_ = now + kPlaceCheckInterval;
    const Status in_place = directory_.CheckPlace();
    FailOn(in_place);
    works = in_place.ok();
  }
  if (works) {
    const Status status = Shrink();
    if (status.code() != StatusCode::kNoSpace || directory_.in_doubt()) FailOn(status);
  }
  ReportUsage();
  ReportRepairs();
}

void SharedLog::ReportRepairs() {
  const std::string manifest = directory_.TakeRepair();
  const std::vector<std::uint64_t> segments = housekeeper_.TakeReplaced();
  if (!environment_.on_repair) return;
  if (!manifest.empty()) environment_.on_repair(manifest + ", and has been written again");
  for (const std::uint64_t sequence : segments) {
    environment_.on_repair(directory_.SegmentPath(sequence) +
                           " was damaged, and has been replaced");
  }
}

void SharedLog::Scrub(std::size_t bytes, Function<void(ScrubStep)> done) {
  environment_.background.Post([this, bytes, done = std::move(done)]() mutable {
    Lock lock(mutex_);
    const SegmentWriter::Ends synced = synced_ends_;
    const bool works = failure_.ok();
    lock.unlock();
    if (!works) return done({.bytes = bytes});
    // Files that have left with their directory are not damaged, and none may be written there.
    if (const Status in_place = directory_.CheckPlace(); !in_place.ok()) {
      FailOn(in_place);
      return done({.bytes = bytes});
    }
    const ScrubStep step = scrubber_.Step(bytes, synced);
    if (step.ended && !housekeeper_.space().full()) {
      const Status status = directory_.ScrubManifest();
      if (directory_.in_doubt()) FailOn(status);  // Or else the next pass tries again.
    }
    done(step);
  });
}

// One piece is copied at a time, and the write that takes it orders the next.
Status SharedLog::Shrink() {
  Lock lock(mutex_);
  const bool copying = queue_.copies_unsynced();
  const std::uint64_t horizon = copy_horizon_;
  const std::uint64_t writing = synced_ends_.end.segment;
  if (catalog_.reader().damaged().contains(writing) && !housekeeper_.space().full()) {
    // Rare: the segment being written is damaged. Seals move an idle writer on to the next.
    damaged_segment_ = writing;
    sealed_ = false;
  }
  lock.unlock();
  SYNOD_RETURN_IF_ERROR(IndexWritten());
  SYNOD_RETURN_IF_ERROR(housekeeper_.FreeDeadSegments());
  if (copying) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(std::vector<Record> copies, housekeeper_.NextCopies(horizon, writing));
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
