#include "storage/custom/custom_writer.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/check.h"
#include "storage/segments/format.h"

namespace synod::storage {
namespace {

bool IsCorruption(const Status& failure) { return failure.code() == StatusCode::kCorruption; }

}  // namespace

CustomWriter::CustomWriter(const LogOptions& options, LogEnvironment& environment,
                           CustomStore& store, CustomGroups& groups, Reader reader)
    : options_(options),
      environment_(environment),
      store_(store),
      groups_(groups),
      reader_(std::move(reader)),
      watch_(options.slow_sync_warning),
      health_(IsCorruption) {}

Status CustomWriter::WriteNow(std::vector<Record> records) {
  if (failure().ok()) RecordFailure(Write(records, /*sync=*/true));
  return failure();
}

void CustomWriter::Finish() {
  MutexLock lock(mutex_);
  TakePending();
  lock.Unlock();
  if (failure().ok()) RecordFailure(Write(writing_, /*sync=*/true));
}

void CustomWriter::RecordFailure(const Status& status) {
  const MutexLock lock(mutex_);
  health_.Fail(status);
}

void CustomWriter::ReplaceFailure(const Status& failure) {
  const MutexLock lock(mutex_);
  health_.Overrule(failure);
}

Ticket CustomWriter::Append(std::vector<Record> records, bool sync) {
  const std::size_t bytes = EncodedSize(records);
  MutexLock lock(mutex_);
  backlog_bytes_ += bytes;
  std::ranges::move(records, std::back_inserter(pending_));
  const Ticket ticket = tickets_.Append(sync);
  Work work = TakeWork();
  lock.Unlock();
  Post(std::move(work));
  return ticket;
}

void CustomWriter::Read(const EntryRange& range, Log::ReadDone done) {
  MutexLock lock(mutex_);
  tickets_.AddRead(range, std::move(done));
  Work work = TakeWork();
  lock.Unlock();
  Post(std::move(work));
}

bool CustomWriter::Tick(Time now) {
  MutexLock lock(mutex_);
  if (!std::exchange(wrote_since_tick_, false) && !awake_) idle_through_ = tickets_.appended();
  const bool reopen = health_.ReopeningDue(now);
  Work work = TakeWork();
  lock.Unlock();
  Post(std::move(work));
  return reopen;
}

Status CustomWriter::failure() const {
  const MutexLock lock(mutex_);
  return health_.failure();
}

void CustomWriter::FailOn(const Status& status) {
  if (status.ok()) return;
  MutexLock lock(mutex_);
  KeepWorst(status);
  Work work = TakeWork();
  lock.Unlock();
  Post(std::move(work));
}

LogHealth::State CustomWriter::TryBeginReopening(Time now) {
  const MutexLock lock(mutex_);
  health_.BeginReopening(now);
  return health_.state();
}

void CustomWriter::EndReopening(const Status& outcome) {
  MutexLock lock(mutex_);
  health_.EndReopening(outcome);
  Work work = TakeWork();
  lock.Unlock();
  Post(std::move(work));
}

// The reads that need wait no longer, and the writer if it has work and is not awake.
CustomWriter::Work CustomWriter::TakeWork() {
  Work work;
  while (std::optional<WaitingRead> ready = tickets_.TakeRead(!health_.working())) {
    work.reads.emplace_back(
        [this, refusal = health_.failure(), read = std::move(*ready)]() mutable {
          read.done(refusal.ok() ? reader_(read.range) : refusal);
        });
  }
  const bool has_writes =
      tickets_.sync_wanted() || idle_through_ > tickets_.synced() || health_.outage_reported();
  work.wake_writer = health_.WriterHasWork(has_writes) && !std::exchange(awake_, true);
  return work;
}

void CustomWriter::Post(Work work) {
  if (work.wake_writer) environment_.writer.Post([this] { Run(); });
  if (!work.reads.empty()) environment_.background.PostAll(work.reads);
}

void CustomWriter::KeepWorst(const Status& status) {
  if (IsCorruption(status) && !health_.failed_for_good()) return health_.Overrule(status);
  health_.Fail(status);
}

// The writer stays awake through its callbacks, so what they append joins the next write.
void CustomWriter::Run() {
  MutexLock lock(mutex_);
  SYNOD_CHECK(awake_);
  if (health_.working()) WriteAndAcknowledge();
  if (health_.state() == LogHealth::State::kFailing) Stop();
  awake_ = false;
  Work work = TakeWork();
  lock.Unlock();
  Post(std::move(work));
}

void CustomWriter::TakePending() {
  std::ranges::move(pending_, std::back_inserter(writing_));
  pending_.clear();
}

// The order carries safety:
// 1. The last ticket is noted under the same lock that takes the pending records, so the write
//    holds every append that it acknowledges.
// 2. Nothing is acknowledged if the write has failed, or any other call on the storage meanwhile.
// 3. A recovery is reported before the first acknowledgement that follows a failure.
void CustomWriter::WriteAndAcknowledge() {
  const Ticket through = tickets_.appended();
  const std::size_t bytes = backlog_bytes_;
  TakePending();
  Status status;
  {
    const MutexUnlock unlocked(mutex_);
    status = Write(writing_, /*sync=*/!options_.unsafe_disable_sync);
    if (status.ok()) writing_.clear();
  }
  KeepWorst(status);
  if (!health_.working()) return;
  SYNOD_CHECK(bytes <= backlog_bytes_);
  backlog_bytes_ -= bytes;
  wrote_since_tick_ = true;
  const bool acknowledge = tickets_.MarkSynced(through);
  const bool recovered = health_.TakeRecoveryReport();
  const MutexUnlock unlocked(mutex_);
  if (recovered && environment_.on_recovery) environment_.on_recovery();
  if (acknowledge) environment_.on_synced(through);
}

Status CustomWriter::Write(std::vector<Record>& records, bool sync) {
  groups_.DropTrimmed(records);
  const Time start = environment_.clock.Now();
  watch_.Begin(start);
  Status status = store_.Write(records, sync);
  watch_.End();
  if (status.ok()) groups_.OnWritten(records);
  const Time end = environment_.clock.Now();
  if (watch_.TakeWarning(start, end)) {
    environment_.reporter.Warning("slow log storage: writing ", records.size(), " records took ",
                                  Milliseconds(end - start), " ms");
  }
  return status;
}

void CustomWriter::Stop() {
  const Status seen = health_.failure();
  const bool report = health_.TakeFailureReport();
  {
    const MutexUnlock unlocked(mutex_);
    if (report) environment_.on_failure(seen);
  }
  health_.OnWriterStopped(seen, environment_.clock.Now());
}

}  // namespace synod::storage
