#include "storage/custom/custom_log.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <iterator>
#include <limits>
#include <mutex>
#include <utility>

#include "base/check.h"
#include "storage/backoff.h"
#include "storage/custom/custom_groups.h"
#include "storage/custom/custom_store.h"
#include "storage/disk_space.h"
#include "storage/segments/format.h"

namespace synod {
namespace storage {
namespace {

constexpr Duration kBusyUpkeep = std::chrono::milliseconds(100);
constexpr Duration kIdleUpkeep = std::chrono::seconds(1);
constexpr Duration kBetweenSlowWarnings = std::chrono::seconds(10);

// The writer makes one Write of all that is pending. The background executor makes every other call
// on the storage, and is the only one to replace it, which it does while the writer has stopped.
// A failed write is kept, and written again with whatever has followed it.
class CustomLog final : public Log {
 public:
  CustomLog(LogStorageFactory factory, NodeId node, LogOptions options, LogEnvironment environment)
      : options_(std::move(options)),
        environment_(std::move(environment)),
        store_(environment_.files, options_.directory, std::move(factory), node),
        space_(options_, environment_, [] {}) {}

  Status Recover() {
    SYNOD_RETURN_IF_ERROR(store_.Lock());
    space_.Start();
    return store_.Open(options_.random);
  }

  Result<std::optional<std::string>> LoadState(GroupId group, std::uint64_t key) override {
    SYNOD_RETURN_IF_ERROR(LoadTrim(group).status());
    return Noting(store_.State(group, key));
  }

  Result<std::uint64_t> LoadTrim(GroupId group) override {
    if (const std::optional<std::uint64_t> known = groups_.TrimOf(group)) return *known;
    SYNOD_ASSIGN_OR_RETURN(const std::uint64_t trim, Noting(store_.TrimOf(group)));
    groups_.Add(group, trim);
    return trim;
  }

  Result<std::vector<Record>> LoadEntries(const EntryRange& range) override {
    SYNOD_RETURN_IF_ERROR(LoadTrim(range.group).status());
    return Entries(range, failure_);
  }

  Status Store(std::vector<Record> records) override {
    for (const Record& record : records) SYNOD_RETURN_IF_ERROR(LoadTrim(record.group).status());
    if (failure_.ok()) failure_ = Write(records, /*sync=*/true);
    return failure_;
  }

  Ticket Append(std::vector<Record> records, bool sync) override {
    const std::size_t bytes = EncodedSize(records);
    Lock lock(mutex_);
    backlog_bytes_ += bytes;
    std::ranges::move(records, std::back_inserter(pending_));
    const Ticket ticket = ++appended_;
    if (sync) wanted_ = ticket;
    Dispatch(lock);
    return ticket;
  }

  void Read(const EntryRange& range, ReadDone done) override {
    Lock lock(mutex_);
    reads_.push_back({wanted_, range, std::move(done)});
    Dispatch(lock);
  }

  void Scrub(std::size_t bytes, Function<void(ScrubStep)> done) override {
    environment_.background.Post(
        [this, bytes, done = std::move(done)]() mutable { done(ScrubPage(bytes)); });
  }

  void Tick() override {
    const Time now = environment_.clock.Now();
    const Duration pause = groups_.has_changes() ? kBusyUpkeep : kIdleUpkeep;
    Lock lock(mutex_);
    if (!std::exchange(wrote_since_tick_, false) && !writer_awake_) idle_through_ = appended_;
    const bool reopen = writer_stopped_ && !Doomed() && reopening_.due(now);
    const bool upkeep =
        (reopen || now >= upkeep_ended_ + pause) && !std::exchange(upkeep_ordered_, true);
    Dispatch(lock);
    if (upkeep) environment_.background.Post([this] { Upkeep(); });
  }

  void SetHeadroom(std::uint64_t bytes) override { space_.set_headroom(bytes); }
  std::size_t backlog_bytes() const override { return backlog_bytes_; }
  Time busy_since() const override { return busy_since_; }

  Status Close() override {
    if (std::exchange(closed_, true)) return failure_;
    TakePending();
    if (failure_.ok()) failure_ = Write(writing_, /*sync=*/true);
    if (Status closed = store_.Close(); failure_.ok()) failure_ = std::move(closed);
    return failure_;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct WaitingRead {
    Ticket after;
    EntryRange range;
    ReadDone done;
  };

  // At the start. Close then writes nothing to a storage that has failed.
  template <typename T>
  Result<T> Noting(Result<T> result) {
    if (failure_.ok()) failure_ = result.status();
    return result;
  }

  bool Doomed() const { return failure_.code() == StatusCode::kCorruption; }

  // Needs the lock.
  void KeepWorst(const Status& status) {
    if (!failure_.ok() && (Doomed() || status.code() != StatusCode::kCorruption)) return;
    failure_ = status;
    writer_stopped_ = false;
  }

  // Wakes the writer if it has work, and starts the reads that need wait no longer. Unlocks.
  void Dispatch(Lock& lock) {
    std::vector<Task> reads;
    for (; !reads_.empty() && (reads_.front().after <= synced_ || !failure_.ok());
         reads_.pop_front()) {
      reads.emplace_back([this, failure = failure_, read = std::move(reads_.front())]() mutable {
        read.done(failure.ok() ? ReadNow(read.range) : failure);
      });
    }
    // Only a write that succeeds shows that a reopened storage works.
    const bool has_writes = std::max(wanted_, idle_through_) > synced_ || failure_reported_;
    const bool has_work = failure_.ok() ? has_writes : !writer_stopped_;
    const bool wake = has_work && !std::exchange(writer_awake_, true);
    lock.unlock();
    if (wake) environment_.writer.Post([this] { RunWriter(); });
    if (!reads.empty()) environment_.background.PostAll(reads);
  }

  // It stays awake through its callbacks, so what they append joins the next write.
  void RunWriter() {
    Lock lock(mutex_);
    if (failure_.ok()) WritePending(lock);
    if (!failure_.ok() && !writer_stopped_) StopWriter(lock);
    writer_awake_ = false;
    Dispatch(lock);
  }

  void TakePending() {
    std::ranges::move(pending_, std::back_inserter(writing_));
    pending_.clear();
  }

  void WritePending(Lock& lock) {
    const Ticket through = appended_;
    const std::size_t bytes = backlog_bytes_;
    TakePending();
    lock.unlock();
    const Status status = Write(writing_, /*sync=*/!options_.unsafe_disable_sync);
    if (status.ok()) writing_.clear();
    lock.lock();
    KeepWorst(status);
    if (!failure_.ok()) return;
    backlog_bytes_ -= bytes;
    wrote_since_tick_ = true;
    const bool acknowledge = std::exchange(synced_, through) < through;
    const bool recovered = std::exchange(failure_reported_, false);
    lock.unlock();
    if (recovered && environment_.on_recovery) environment_.on_recovery();
    if (acknowledge) environment_.on_synced(through);
    lock.lock();
  }

  Status Write(std::vector<Record>& records, bool sync) {
    groups_.DropTrimmed(records);
    const Time start = environment_.clock.Now();
    busy_since_ = start;
    Status status = store_.Write(records, sync);
    busy_since_ = kNever;
    if (status.ok()) groups_.OnWritten(records);
    const Time end = environment_.clock.Now();
    if (end - start > options_.slow_sync_warning && end >= next_warning_) {
      next_warning_ = end + kBetweenSlowWarnings;
      environment_.reporter.Warning("slow log storage: writing ", records.size(), " records took ",
                                    Milliseconds(end - start), " ms");
    }
    return status;
  }

  // Only the writer reports a failure, so that no acknowledgement can follow the report.
  void StopWriter(Lock& lock) {
    const Status failure = failure_;
    const bool report = !std::exchange(failure_reported_, true) || Doomed();
    lock.unlock();
    if (report) environment_.on_failure(failure);
    const Time now = environment_.clock.Now();
    lock.lock();
    writer_stopped_ = failure_.code() == failure.code();  // Or else Corruption has come since.
    reopening_.Fail(now);
  }

  void Fail(const Status& why) {
    if (why.ok()) return;
    Lock lock(mutex_);
    KeepWorst(why);
    Dispatch(lock);
  }

  Result<std::vector<Record>> Entries(const EntryRange& range, Status& failure) {
    if (range.first <= groups_.TrimOf(range.group).value_or(0)) return std::vector<Record>();
    return store_.Entries(range, failure);
  }

  Status Failure() {
    const Lock lock(mutex_);
    return failure_;
  }

  Result<std::vector<Record>> ReadNow(const EntryRange& range) {
    Status failure = Failure();
    if (!failure.ok()) return failure;
    Result<std::vector<Record>> records = Entries(range, failure);
    Fail(failure);
    return records;
  }

  // A group that keeps writing must not hold the scrub for ever. So the scrub moves on as soon as
  // it has caught up with the group's writes, or the group's trim has overtaken it.
  ScrubStep ScrubPage(std::size_t bytes) {
    constexpr std::uint64_t kLast = std::numeric_limits<std::uint64_t>::max();
    const std::optional<GroupId> group = groups_.FirstFrom(scrubbing_);
    if (!group || group->value() == kLast) {
      scrubbing_ = {};
      return {.ended = true};
    }
    if (std::exchange(scrubbing_, *group) != *group) scrubbed_ = 0;
    const std::uint64_t trim = groups_.TrimOf(*group).value_or(0);
    if (scrubbed_ == 0) scrubbed_ = trim;
    ScrubStep step;
    while (scrubbed_ >= trim) {
      if (step.bytes >= bytes) return step;
      const Result<std::vector<Record>> page =
          ReadNow({*group, scrubbed_ + 1, kLast, bytes - step.bytes});
      if (!Failure().ok()) return {.bytes = bytes};
      if (!page.ok()) {
        ++scrubbed_;
        if (environment_.on_damage) environment_.on_damage(*group, scrubbed_, page.status());
        return step;
      }
      if (page.value().empty()) break;
      scrubbed_ += page.value().size();
      step.bytes += EncodedSize(page.value());
    }
    scrubbing_ = GroupId{group->value() + 1};
    scrubbed_ = 0;
    return step;
  }

  void Upkeep() {
    // The reserve goes first, since reopening may need the room.
    if (Failure().code() == StatusCode::kNoSpace) space_.OnNoSpace();
    space_.Measure();
    TendFailure();
    if (Failure().ok()) Fail(store_.CheckDirectory());
    Fail(TrimAndMeasure());
    const Time now = environment_.clock.Now();
    LogUsage usage = groups_.Usage(options_.budget_bytes, space_.full(), now);
    usage.disk_tight = space_.tight();
    if (environment_.on_usage && usage != usage_) environment_.on_usage(*(usage_ = usage));
    const Lock lock(mutex_);
    upkeep_ordered_ = false;
    upkeep_ended_ = now;
  }

  // A storage that has failed may come back with less. What it had taken goes on record first, so
  // that a restart cannot make the node forget the loss.
  void TendFailure() {
    const Time now = environment_.clock.Now();
    Lock lock(mutex_);
    if (!writer_stopped_) return;
    const bool reopen = !Doomed() && reopening_.due(now);
    lock.unlock();
    if (const Status copied = store_.UpdateCopyOfHead(); !copied.ok()) {
      environment_.reporter.Error("cannot record which writes the log storage has taken: ", copied);
    }
    if (!reopen) return;
    const Status status = store_.Reopen();
    if (!status.ok()) environment_.reporter.Debug("cannot reopen the log: ", status);
    lock.lock();
    failure_ = status;
    writer_stopped_ = false;
    Dispatch(lock);
  }

  // What a failure leaves undone comes round again.
  Status TrimAndMeasure() {
    constexpr std::uint64_t kLast = std::numeric_limits<std::uint64_t>::max();
    for (const CustomGroups::Chore& chore : groups_.TakeChores()) {
      if (!Failure().ok()) break;
      const auto& [group, removed, trim] = chore;
      if (removed < trim) SYNOD_RETURN_IF_ERROR(store_.Trim({group, removed + 1, trim}));
      std::uint64_t bytes = 0;
      if (trim != kLast) {
        SYNOD_ASSIGN_OR_RETURN(bytes, store_.Size({group, trim + 1, kLast}));
      }
      groups_.OnDone(chore, bytes);
    }
    return Status::Ok();
  }

  const LogOptions options_;
  LogEnvironment environment_;
  CustomStore store_;
  CustomGroups groups_;
  std::atomic<std::size_t> backlog_bytes_ = 0;  // Changed under the lock.
  std::atomic<Time> busy_since_ = kNever;
  bool closed_ = false;

  // The writer's, between the start and Close.
  std::vector<Record> writing_;
  Time next_warning_ = Time::min();

  // The background executor's, likewise.
  DiskSpace space_;
  std::optional<LogUsage> usage_;
  GroupId scrubbing_;
  std::uint64_t scrubbed_ = 0;  // The last instance of that group that has been checked.

  std::mutex mutex_;  // Guards the rest. Never held during I/O or a callback.
  std::vector<Record> pending_;
  Ticket appended_ = 0;
  Ticket wanted_ = 0;        // The last append that asked for a sync.
  Ticket idle_through_ = 0;  // The last one before the log fell idle.
  Ticket synced_ = 0;
  std::deque<WaitingRead> reads_;  // In the order of their tickets.
  bool writer_awake_ = false;
  bool wrote_since_tick_ = false;
  bool upkeep_ordered_ = false;
  Time upkeep_ended_ = Time::min();

  Status failure_;
  bool failure_reported_ = false;  // And no recovery since.
  bool writer_stopped_ = false;    // It has seen `failure_`.
  Backoff reopening_{std::chrono::milliseconds(100), std::chrono::seconds(2)};
};

}  // namespace
}  // namespace storage

Result<std::unique_ptr<Log>> OpenCustomLog(LogStorageFactory factory, NodeId node,
                                           LogOptions options, LogEnvironment environment) {
  auto log = std::make_unique<storage::CustomLog>(std::move(factory), node, std::move(options),
                                                  std::move(environment));
  SYNOD_RETURN_IF_ERROR(log->Recover());
  return log;
}

}  // namespace synod
