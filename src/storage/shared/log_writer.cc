#include "storage/shared/log_writer.h"

#include <utility>

#include "base/check.h"

namespace synod::storage {
namespace {

bool IsDamagedOrTooNew(const Status& failure) {
  return failure.code() == StatusCode::kCorruption || failure.code() == StatusCode::kUnsupported;
}

}  // namespace

LogWriter::LogWriter(const LogOptions& options, LogEnvironment& environment, std::uint64_t salt,
                     BackgroundJobs jobs)
    : options_(options),
      environment_(environment),
      jobs_(std::move(jobs)),
      segment_writer_(options, environment, salt),
      health_(IsDamagedOrTooNew) {}

void LogWriter::Start(NewSegment segment, const Catalog::Tail& tail) {
  if (tail.last_write) segment_writer_.Follow(*tail.last_write);
  segment_writer_.Start(std::move(segment), tail.ends.front());
  const MutexLock lock(mutex_);
  sealer_.set_sealed(!tail.last_write || tail.last_write->items.empty());
  synced_ends_ = segment_writer_.ends();
  copy_horizon_ = tail.ends.front().segment;
}

Status LogWriter::WriteNow(std::vector<Record> records) {
  const std::size_t bytes = EncodedSize(records);
  const MutexLock lock(mutex_);
  SYNOD_RETURN_IF_ERROR(health_.failure());
  backlog_bytes_ += bytes;
  queue_.Append(std::move(records), bytes);
  return Write(/*even_if_empty=*/false);
}

Result<SegmentWriter::Ends> LogWriter::Finish() {
  MutexLock lock(mutex_);
  SYNOD_RETURN_IF_ERROR(health_.failure());
  SYNOD_RETURN_IF_ERROR(Write(/*even_if_empty=*/false));
  if (!sealer_.sealed()) SYNOD_RETURN_IF_ERROR(Write(/*even_if_empty=*/true));
  lock.Unlock();
  SYNOD_RETURN_IF_ERROR(segment_writer_.ForceSync());
  return segment_writer_.ends();
}

void LogWriter::RecordFailure(const Status& status) {
  const MutexLock lock(mutex_);
  health_.Fail(status);
}

void LogWriter::CloseFiles() {
  segment_writer_.Stop();
  MutexLock lock(mutex_);
  const NewSegment restart = supply_.WithdrawRestart();
  const NewSegment next = supply_.WithdrawNext();
  lock.Unlock();  // Before the two files are closed.
}

Ticket LogWriter::Append(std::vector<Record> records, bool sync) {
  const std::size_t bytes = EncodedSize(records);
  MutexLock lock(mutex_);
  const Ticket ticket = tickets_.Append(sync);
  backlog_bytes_ += bytes;
  queue_.Append(std::move(records), bytes);
  const bool wake = ClaimWakeUp();
  lock.Unlock();
  if (wake) PostWriter();
  return ticket;
}

void LogWriter::Read(const EntryRange& range, Log::ReadDone done) {
  MutexLock lock(mutex_);
  tickets_.AddRead(range, std::move(done));
  std::vector<Task> reads = TakeReadyReads();
  lock.Unlock();
  for (Task& read : reads) environment_.background.Post(std::move(read));
}

void LogWriter::Tick() {
  const Time now = environment_.clock.Now();
  MutexLock lock(mutex_);
  const bool keep_house = housekeeping_.OrderIfDue(now);
  const bool reopen = health_.BeginReopening(now);
  sealer_.Tick(awake_, /*has_unsynced_appends=*/tickets_.appended() > tickets_.synced());
  const bool wake = ClaimWakeUp();
  lock.Unlock();
  if (wake) PostWriter();
  if (keep_house) environment_.background.Post([this] { jobs_.keep_house(); });
  if (reopen) environment_.background.Post([this] { jobs_.reopen(); });
}

LogWriter::Progress LogWriter::progress() const {
  const MutexLock lock(mutex_);
  return {health_.working(), synced_ends_, queue_.copies_unsynced(), copy_horizon_};
}

Status LogWriter::failure() const {
  const MutexLock lock(mutex_);
  return health_.failure();
}

void LogWriter::FailOn(const Status& status) {
  if (status.ok()) return;
  MutexLock lock(mutex_);
  health_.Fail(status);
  const bool wake = ClaimWakeUp();
  lock.Unlock();
  if (wake) PostWriter();
}

void LogWriter::OnPrepared(NewSegment segment) {
  const MutexLock lock(mutex_);
  supply_.OnPrepared(std::move(segment));
}

void LogWriter::OnPreparingFailed(Time now) {
  const MutexLock lock(mutex_);
  supply_.OnPreparingFailed(now);
  housekeeping_.DueAtNextTick();
}

bool LogWriter::BeginIndexing() {
  const MutexLock lock(mutex_);
  SYNOD_CHECK(indexing_ordered_);
  indexing_ordered_ = false;
  return std::exchange(fell_idle_, false);
}

Written LogWriter::TakeUnindexed() {
  const MutexLock lock(mutex_);
  return queue_.TakeUnindexed();
}

bool LogWriter::BeginHousekeeping(Time now) {
  const MutexLock lock(mutex_);
  return housekeeping_.Begin(now);
}

void LogWriter::KeepHouseBy(Time time) {
  const MutexLock lock(mutex_);
  housekeeping_.DueBy(time);
}

void LogWriter::AppendCopies(std::vector<Record> copies) {
  MutexLock lock(mutex_);
  queue_.AppendCopies(std::move(copies));
  const bool wake = ClaimWakeUp();
  lock.Unlock();
  if (wake) PostWriter();
}

void LogWriter::LeaveSegment(std::uint64_t sequence) {
  const MutexLock lock(mutex_);
  supply_.Retire(sequence);
  sealer_.set_sealed(false);  // Seals move an idle writer on to the next segment.
}

// The background executor runs its jobs in order, so a segment that the writer ordered before it
// stopped has been prepared by now.
SegmentWriter::Ends LogWriter::BeginReopening() {
  MutexLock lock(mutex_);
  SYNOD_CHECK(health_.state() == LogHealth::State::kReopening);
  const SegmentWriter::Ends ends = stopped_at_;
  const NewSegment unused = supply_.WithdrawNext();
  lock.Unlock();
  return ends;
}

void LogWriter::EndReopening(Result<NewSegment> segment) {
  MutexLock lock(mutex_);
  health_.EndReopening(segment.status());
  if (segment.ok()) supply_.SetRestart(std::move(segment).value());
  const bool wake = ClaimWakeUp();
  lock.Unlock();
  if (wake) PostWriter();
}

bool LogWriter::ClaimWakeUp() {
  const bool has_writes = tickets_.sync_wanted() || sealer_.write_due() ||
                          queue_.copies_pending() || supply_.has_restart();
  return health_.WriterHasWork(has_writes) && !std::exchange(awake_, true);
}

void LogWriter::PostWriter() {
  environment_.writer.Post([this] { Run(); });
}

// While the log has failed no read waits, and one that would miss an append is refused.
std::vector<Task> LogWriter::TakeReadyReads() {
  std::vector<Task> tasks;
  while (std::optional<WaitingRead> ready = tickets_.TakeRead(!health_.working())) {
    const bool stale = ready->after > tickets_.synced() && queue_.Affects(ready->range);
    tasks.emplace_back(
        [this, refusal = stale ? health_.failure() : Status::Ok(),
         read = std::move(*ready)]() mutable { jobs_.read(std::move(read), refusal); });
  }
  return tasks;
}

// The writer stays awake through its callbacks, so what they append joins the next write.
void LogWriter::Run() {
  MutexLock lock(mutex_);
  SYNOD_CHECK(awake_);
  if (health_.working()) WriteAndAcknowledge();
  if (health_.state() == LogHealth::State::kFailing) Stop();
  std::vector<Task> reads = TakeReadyReads();
  lock.Unlock();
  for (Task& read : reads) environment_.background.Post(std::move(read));
  lock.Lock();
  awake_ = false;
  const bool wake = ClaimWakeUp();
  lock.Unlock();
  if (wake) PostWriter();
}

// The order carries safety:
// 1. The last ticket is noted under the same lock that takes the pending records, so the write
//    holds every append that it acknowledges.
// 2. The write and its sync succeed before anything is acknowledged.
// 3. A recovery is reported before the first acknowledgement that follows a failure.
void LogWriter::WriteAndAcknowledge() {
  const Ticket through = tickets_.appended();
  const bool copied = queue_.copies_unsynced();
  const bool seal = sealer_.TakeSeal(queue_.has_pending());
  if (const Status status = Write(seal || health_.outage_reported()); !status.ok()) {
    return health_.Fail(status);
  }
  const bool acknowledge = tickets_.MarkSynced(through);
  const bool recovered = health_.TakeRecoveryReport();
  {
    const MutexUnlock unlocked(mutex_);
    if (recovered) {
      environment_.reporter.Info("the log in ", options_.directory, " is reopened and checked");
      if (environment_.on_recovery) environment_.on_recovery();
    }
    if (acknowledge) environment_.on_synced(through);
  }
  if (health_.working()) OrderBackgroundWork(/*idle=*/seal, copied);
}

// Writes and syncs what is pending, and queues it for the index. After a failure the records stay
// in the queue.
Status LogWriter::Write(bool even_if_empty) {
  supply_.HandOver(segment_writer_);
  const std::vector<Record>& records = queue_.BeginWrite();
  if (records.empty() && !even_if_empty) return Status::Ok();
  Result<Written> write = WriteUnlocked(records);
  SYNOD_RETURN_IF_ERROR(write.status());
  AppendQueue::Batch written = queue_.EndWrite(std::move(write).value());
  SYNOD_CHECK(written.appended_bytes <= backlog_bytes_);
  backlog_bytes_ -= written.appended_bytes;
  synced_ends_ = segment_writer_.ends();
  if (written.appended_bytes != 0) copy_horizon_ = synced_ends_.end.segment;
  sealer_.OnWritten(/*had_records=*/!written.records.empty());
  housekeeping_.DueAtNextTick();
  const MutexUnlock unlocked(mutex_);
  written = {};  // Freeing the values takes time.
  return Status::Ok();
}

Result<Written> LogWriter::WriteUnlocked(const std::vector<Record>& records) {
  const MutexUnlock unlocked(mutex_);
  return segment_writer_.Write(records);
}

void LogWriter::OrderBackgroundWork(bool idle, bool copied) {
  const bool prepare =
      segment_writer_.wants_next_segment() && supply_.OrderNext(environment_.clock);
  const Written& unindexed = queue_.unindexed();
  const bool batch = FillsIndexBatch(options_, unindexed.items.size(), unindexed.bytes);
  fell_idle_ |= idle;
  const bool index = (idle || batch) && !std::exchange(indexing_ordered_, true);
  const bool keep_house = (batch || copied) && housekeeping_.Order();
  if (!prepare && !index && !keep_house) return;
  const MutexUnlock unlocked(mutex_);
  Executor& background = environment_.background;
  if (prepare) {
    background.Post(
        [this, ended = segment_writer_.ends().previous] { jobs_.prepare_segment(ended); });
  }
  if (index) background.Post([this] { jobs_.update_index(); });
  if (keep_house) background.Post([this] { jobs_.keep_house(); });
}

// The writer's files are closed and the failure is reported before the log may be reopened.
void LogWriter::Stop() {
  const Status failure = health_.failure();
  const bool report = health_.TakeFailureReport();
  NewSegment unused = supply_.WithdrawRestart();
  {
    const MutexUnlock unlocked(mutex_);
    unused = {};
    segment_writer_.Stop();
    if (report) environment_.on_failure(failure);
  }
  stopped_at_ = segment_writer_.ends();
  health_.OnWriterStopped(failure, environment_.clock.Now());
  if (failure.code() == StatusCode::kNoSpace) housekeeping_.OnNoSpace();
}

}  // namespace synod::storage
