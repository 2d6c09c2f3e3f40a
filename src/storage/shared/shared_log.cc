// The calls of the log, and the work of its writer.
#include "storage/log.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "storage/shared/shared_log.h"

namespace synod {
namespace storage {
namespace {

// Trying again would not help.
bool IsFinal(const Status& failure) {
  return failure.code() == StatusCode::kCorruption || failure.code() == StatusCode::kUnsupported;
}

}  // namespace

SharedLog::SharedLog(LogOptions options, LogEnvironment environment, Directory directory)
    : options_(std::move(options)),
      environment_(std::move(environment)),
      directory_(std::move(directory)),
      catalog_(options_, environment_, directory_),
      housekeeper_(options_, environment_, directory_, catalog_),
      scrubber_(directory_, catalog_.reader()),
      writer_(options_, environment_, directory_.manifest().salt) {}

Status SharedLog::Recover() {
  if (!directory_.manifest().clean && !directory_.manifest().segments.empty()) {
    environment_.reporter.Info("recovering ", options_.directory, ", which was not closed");
  }
  housekeeper_.space().Start();
  SYNOD_ASSIGN_OR_RETURN(const Catalog::Tail tail, catalog_.Recover());
  std::optional<LogPosition> seal;
  if (tail.last_write) {
    writer_.Follow(*tail.last_write);
    sealed_ = tail.last_write->items.empty();
    if (sealed_) seal = tail.last_write->last_write.start;
  }
  SYNOD_ASSIGN_OR_RETURN(NewSegment segment, housekeeper_.StartAfter(tail.ends, seal));
  writer_.Start(std::move(segment), tail.ends.front());
  synced_ends_ = writer_.ends();
  copy_horizon_ = tail.ends.front().segment;
  return Status::Ok();
}

Status SharedLog::Store(std::vector<Record> records) {
  if (!failure_.ok()) return failure_;
  const std::size_t bytes = EncodedSize(records);
  Lock lock(mutex_);
  backlog_bytes_ += bytes;
  queue_.Append(std::move(records), bytes);
  failure_ = Write(lock, /*even_if_empty=*/false);
  lock.unlock();
  if (failure_.ok()) failure_ = IndexWritten();
  return failure_;
}

Ticket SharedLog::Append(std::vector<Record> records, bool sync) {
  const std::size_t bytes = EncodedSize(records);
  Lock lock(mutex_);
  const Ticket ticket = ++appended_;
  backlog_bytes_ += bytes;
  queue_.Append(std::move(records), bytes);
  if (sync) wanted_ = ticket;
  WakeWriter(lock);
  return ticket;
}

void SharedLog::Read(const EntryRange& range, ReadDone done) {
  Lock lock(mutex_);
  waiting_reads_.push_back({wanted_, range, std::move(done)});
  StartReads(lock);
}

void SharedLog::Tick() {
  const Time now = environment_.clock.Now();
  Lock lock(mutex_);
  const bool keep_house = now >= housekeeping_due_ && !std::exchange(housekeeping_ordered_, true);
  const bool reopen = writer_stopped_ && !IsFinal(failure_) && reopening_.due(now) &&
                      !std::exchange(reopening_ordered_, true);
  if (!std::exchange(wrote_since_tick_, false) && !writer_awake_) {
    idle_write_due_ = appended_ > synced_ || !sealed_;
  }
  WakeWriter(lock);
  if (keep_house) environment_.background.Post([this] { KeepHouse(); });
  if (reopen) environment_.background.Post([this] { Reopen(); });
}

Status SharedLog::Close() {
  if (std::exchange(closed_, true)) return failure_;
  if (failure_.ok()) failure_ = Finish();
  writer_.Stop();
  next_segment_ = {};
  restart_segment_ = {};
  catalog_.CloseFiles();
  directory_.Unlock();
  return failure_;
}

Status SharedLog::Finish() {
  Lock lock(mutex_);
  SYNOD_RETURN_IF_ERROR(Write(lock, /*even_if_empty=*/false));
  if (!sealed_) SYNOD_RETURN_IF_ERROR(Write(lock, /*even_if_empty=*/true));
  lock.unlock();
  SYNOD_RETURN_IF_ERROR(writer_.ForceSync());
  const SegmentWriter::Ends& ends = writer_.ends();
  SYNOD_RETURN_IF_ERROR(
      directory_.CloseSegments(ends.positions(), /*clean=*/true, /*seal=*/ends.last_write.start));
  return UpdateIndex();
}

// Starts the reads whose appends are synced. While the log has failed it starts all, and those
// fail that would miss an append.
void SharedLog::StartReads(Lock& lock) {
  const auto must_wait = [&](const WaitingRead& read) {
    return read.after > synced_ && failure_.ok();
  };
  const auto end = std::ranges::find_if(waiting_reads_, must_wait);
  std::vector<Task> tasks;
  for (auto read = waiting_reads_.begin(); read != end; ++read) {
    const bool stale = read->after > synced_ && queue_.Affects(read->range);
    tasks.emplace_back(
        [this, status = stale ? failure_ : Status::Ok(), read = std::move(*read)]() mutable {
          if (status.ok()) {
            status = IndexWritten();
            FailOn(status);
          }
          read.done(status.ok() ? catalog_.Entries(read.range) : status);
        });
  }
  waiting_reads_.erase(waiting_reads_.begin(), end);
  lock.unlock();
  for (Task& task : tasks) environment_.background.Post(std::move(task));
}

void SharedLog::WakeWriter(Lock& lock) {
  const bool has_writes =
      wanted_ > synced_ || idle_write_due_ || queue_.copies_pending() || restart_segment_.file;
  const bool has_work = failure_.ok() ? has_writes : !writer_stopped_;
  const bool wake = has_work && !std::exchange(writer_awake_, true);
  lock.unlock();
  if (wake) environment_.writer.Post([this] { RunWriter(); });
}

// The writer stays awake through its callbacks, so what they append joins the next write.
void SharedLog::RunWriter() {
  Lock lock(mutex_);
  if (failure_.ok()) WritePending(lock);
  if (!failure_.ok() && !writer_stopped_) StopWriter(lock);
  StartReads(lock);
  lock.lock();
  writer_awake_ = false;
  WakeWriter(lock);
}

void SharedLog::WritePending(Lock& lock) {
  const Ticket through = appended_;
  const bool copied = queue_.copies_unsynced();
  const bool seal = std::exchange(idle_write_due_, false) && !queue_.has_pending() && !sealed_;
  // Only a write that succeeds shows that the disk works again.
  if (Status status = Write(lock, seal || failure_reported_); !status.ok()) {
    if (failure_.ok()) failure_ = std::move(status);
    return;
  }
  const bool acknowledge = std::exchange(synced_, through) < through;
  lock.unlock();
  if (std::exchange(failure_reported_, false)) {
    environment_.reporter.Info("the log in ", options_.directory, " is reopened and checked");
    if (environment_.on_recovery) environment_.on_recovery();
  }
  if (acknowledge) environment_.on_synced(through);
  lock.lock();
  if (failure_.ok()) StartBackgroundWork(lock, seal, copied);
}

// Writes and syncs what is pending, and queues it for the index. After a failure it stays queued.
Status SharedLog::Write(Lock& lock, bool even_if_empty) {
  if (restart_segment_.file) writer_.Start(std::exchange(restart_segment_, {}), writer_.ends().end);
  writer_.Retire(damaged_segment_);
  if (next_segment_.file && writer_.wants_next_segment()) {
    writer_.SetNextSegment(std::exchange(next_segment_, {}));
    next_segment_ordered_ = false;
  }
  queue_.BeginWrite();
  if (queue_.writing().empty() && !even_if_empty) return Status::Ok();
  lock.unlock();
  Result<Written> write = writer_.Write(queue_.writing());
  lock.lock();
  SYNOD_RETURN_IF_ERROR(write.status());
  AppendQueue::Batch written = queue_.EndWrite(std::move(write).value());
  backlog_bytes_ -= written.appended_bytes;
  synced_ends_ = writer_.ends();
  if (written.appended_bytes != 0) copy_horizon_ = synced_ends_.end.segment;
  sealed_ = written.records.empty();
  wrote_since_tick_ = true;
  housekeeping_due_ = Time::min();
  lock.unlock();
  written = {};
  lock.lock();
  return Status::Ok();
}

void SharedLog::StartBackgroundWork(Lock& lock, bool idle, bool copied) {
  const bool prepare = writer_.wants_next_segment() && !next_segment_ordered_ &&
                       environment_.clock.Now() >= next_segment_retry_;
  next_segment_ordered_ |= prepare;
  const bool batch = catalog_.FillsBatch(queue_.unindexed().items.size(), queue_.unindexed().bytes);
  const bool index = (idle || batch) && !std::exchange(indexing_ordered_, true);
  const bool keep_house = (batch || copied) && !std::exchange(housekeeping_ordered_, true);
  if (!prepare && !index && !keep_house) return;
  lock.unlock();
  Executor& background = environment_.background;
  if (prepare) background.Post([this, ended = writer_.ends().previous] { PrepareSegment(ended); });
  if (index) background.Post([this] { FailOn(UpdateIndex()); });
  if (keep_house) background.Post([this] { KeepHouse(); });
  lock.lock();
}

// Only the writer reports a failure, so that no acknowledgement can follow the report.
void SharedLog::StopWriter(Lock& lock) {
  const Status failure = failure_;
  NewSegment unused = std::exchange(restart_segment_, {});
  lock.unlock();
  unused = {};
  writer_.Stop();
  if (!std::exchange(failure_reported_, true) || IsFinal(failure)) environment_.on_failure(failure);
  const Time now = environment_.clock.Now();
  lock.lock();
  writer_stopped_ = true;
  stopped_at_ = writer_.ends();
  reopening_.Fail(now);
  if (failure.code() == StatusCode::kNoSpace) {
    ran_out_of_space_ = true;
    housekeeping_due_ = Time::min();
  }
}

}  // namespace storage

Result<std::unique_ptr<Log>> Log::Open(LogOptions options, LogEnvironment environment) {
  options.segment_bytes = storage::RoundUpToBlocks(std::max(options.segment_bytes, kBlockBytes));
  SYNOD_ASSIGN_OR_RETURN(
      storage::Directory directory,
      storage::Directory::Open(environment.files, options.directory, options.random));
  auto log = std::make_unique<storage::SharedLog>(std::move(options), std::move(environment),
                                                  std::move(directory));
  SYNOD_RETURN_IF_ERROR(log->Recover());
  return log;
}

}  // namespace synod
