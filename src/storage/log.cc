// The log's queues, and which work runs on which executor.
#include "storage/log.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <mutex>
#include <utility>

#include "base/check.h"
#include "storage/catalog.h"
#include "storage/directory.h"
#include "storage/segment_writer.h"

namespace synod {
namespace storage {
namespace {

class SharedLog final : public Log {
 public:
  SharedLog(LogOptions options, LogEnvironment environment, Directory directory)
      : options_(std::move(options)),
        environment_(std::move(environment)),
        directory_(std::move(directory)),
        catalog_(options_, environment_, directory_),
        writer_(options_, environment_, directory_.manifest().salt) {}

  Status Recover() {
    if (!directory_.manifest().clean && !directory_.manifest().segments.empty()) {
      environment_.reporter.Info("recovering ", options_.directory, ", which was not closed");
    }
    SYNOD_ASSIGN_OR_RETURN(const std::vector<LogPosition> ends, catalog_.Recover());
    SYNOD_RETURN_IF_ERROR(directory_.CloseSegments(ends, /*clean=*/false));
    SYNOD_ASSIGN_OR_RETURN(NewSegment segment, directory_.AddSegment(options_.segment_bytes, {}));
    writer_.Start(std::move(segment), ends.front());
    return Status::Ok();
  }

  Result<std::optional<std::string>> LoadState(GroupId group, std::uint64_t key) override {
    return catalog_.State(group, key);
  }

  Result<std::uint64_t> LoadTrim(GroupId group) override { return catalog_.Trim(group); }

  Result<std::vector<Record>> LoadEntries(const EntryRange& range) override {
    return catalog_.Entries(range);
  }

  Status Store(std::vector<Record> records) override {
    if (failure_.ok() && !records.empty()) failure_ = Write(records);
    if (failure_.ok()) failure_ = IndexWritten();
    return failure_;
  }

  Ticket Append(std::vector<Record> records, bool sync) override {
    const std::size_t bytes = EncodedSize(records);
    Lock lock(mutex_);
    const Ticket ticket = ++appended_;
    if (failure_.ok()) {
      backlog_bytes_ += bytes;
      std::ranges::move(records, std::back_inserter(pending_));
    }
    if (sync) wanted_ = ticket;
    WakeWriter(lock);
    return ticket;
  }

  void Read(const EntryRange& range, ReadDone done) override {
    Lock lock(mutex_);
    waiting_reads_.push_back({wanted_, range, std::move(done)});
    StartReads(lock);
  }

  void Tick() override {
    Lock lock(mutex_);
    if (std::exchange(wrote_since_tick_, false) || writer_awake_) return;
    idle_write_due_ = appended_ > synced_ || !sealed_;
    WakeWriter(lock);
  }

  std::size_t backlog_bytes() const override { return backlog_bytes_; }
  Time busy_since() const override { return writer_.busy_since(); }

  Status Close() override {
    if (std::exchange(closed_, true)) return failure_;
    if (failure_.ok()) failure_ = Finish();
    writer_.Stop();
    next_segment_ = {};
    catalog_.CloseFiles();
    directory_.Unlock();
    return failure_;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct WaitingRead {
    Ticket after;
    EntryRange range;
    ReadDone done;
  };

  // Unlocks.
  void WakeWriter(Lock& lock) {
    const bool has_work = failure_.ok() ? wanted_ > synced_ || idle_write_due_ : !failure_reported_;
    const bool wake = has_work && !std::exchange(writer_awake_, true);
    lock.unlock();
    if (wake) environment_.writer.Post([this] { RunWriter(); });
  }

  // The writer stays awake through its callbacks, so what they append joins the next write.
  void RunWriter() {
    Lock lock(mutex_);
    if (failure_.ok()) WritePending(lock);
    if (!failure_.ok() && !std::exchange(failure_reported_, true)) {
      const Status failure = failure_;
      lock.unlock();
      environment_.on_failure(failure);
      lock.lock();
    }
    StartReads(lock);
    lock.lock();
    writer_awake_ = false;
    WakeWriter(lock);
  }

  // Unlocks meanwhile.
  void WritePending(Lock& lock) {
    const Ticket through = appended_;
    const bool idle = std::exchange(idle_write_due_, false);
    const bool seal = idle && pending_.empty() && !sealed_;
    writing_.swap(pending_);
    lock.unlock();
    const Status status = seal || !writing_.empty() ? Write(writing_) : Status::Ok();
    backlog_bytes_ -= EncodedSize(writing_);
    lock.lock();
    if (failure_.ok()) failure_ = status;
    const bool acknowledge = failure_.ok() && std::exchange(synced_, through) < through;
    lock.unlock();
    if (acknowledge) environment_.on_synced(through);
    writing_.clear();
    lock.lock();
    if (failure_.ok()) StartBackgroundWork(lock, seal);
  }

  // Writes and syncs, and queues the records for the index. Called with no lock held.
  Status Write(const std::vector<Record>& records) {
    if (writer_.wants_next_segment()) {
      const Lock lock(mutex_);
      if (next_segment_.file) {
        writer_.SetNextSegment(std::exchange(next_segment_, {}));
        next_segment_ordered_ = false;
      }
    }
    SYNOD_ASSIGN_OR_RETURN(const LogPosition at, writer_.Write(records));
    const Lock lock(mutex_);
    sealed_ = records.empty();
    wrote_since_tick_ = true;
    if (!records.empty()) DescribeWrite(at, records, unindexed_);
    return Status::Ok();
  }

  // On the writer. Unlocks meanwhile.
  void StartBackgroundWork(Lock& lock, bool idle) {
    const bool prepare =
        writer_.wants_next_segment() && !std::exchange(next_segment_ordered_, true);
    const bool index = (idle || catalog_.FillsBatch(unindexed_.items.size(), unindexed_.bytes)) &&
                       !std::exchange(indexing_ordered_, true);
    if (!prepare && !index) return;
    lock.unlock();
    if (prepare) {
      environment_.background.Post(
          [this, ended = writer_.end_of_previous_segment()] { FailOn(PrepareSegment(ended)); });
    }
    if (index) environment_.background.Post([this] { FailOn(UpdateIndex()); });
    lock.lock();
  }

  // Starts the reads whose appends are synced or never will be. Unlocks.
  void StartReads(Lock& lock) {
    const auto must_wait = [&](const WaitingRead& read) {
      return read.after > synced_ && failure_.ok();
    };
    const auto end = std::ranges::find_if(waiting_reads_, must_wait);
    std::vector<Task> tasks;
    for (auto read = waiting_reads_.begin(); read != end; ++read) {
      tasks.emplace_back([this, status = read->after > synced_ ? failure_ : Status::Ok(),
                          read = std::move(*read)]() mutable {
        if (status.ok()) status = IndexWritten();
        FailOn(status);
        read.done(status.ok() ? catalog_.Entries(read.range) : status);
      });
    }
    waiting_reads_.erase(waiting_reads_.begin(), end);
    lock.unlock();
    for (Task& task : tasks) environment_.background.Post(std::move(task));
  }

  Status PrepareSegment(LogPosition ended) {
    SYNOD_ASSIGN_OR_RETURN(NewSegment segment,
                           directory_.AddSegment(options_.segment_bytes, ended));
    const Lock lock(mutex_);
    next_segment_ = std::move(segment);
    return Status::Ok();
  }

  Status IndexWritten() {
    Lock lock(mutex_);
    const Written written = std::exchange(unindexed_, {});
    lock.unlock();
    return catalog_.Add(written);
  }

  Status UpdateIndex() {
    Lock lock(mutex_);
    indexing_ordered_ = false;
    lock.unlock();
    SYNOD_RETURN_IF_ERROR(IndexWritten());
    return catalog_.Flush();
  }

  // The writer reports the failure, so that no acknowledgement can follow the report.
  void FailOn(const Status& status) {
    if (status.ok()) return;
    Lock lock(mutex_);
    if (failure_.ok()) failure_ = status;
    WakeWriter(lock);
  }

  Status Finish() {
    if (!pending_.empty()) SYNOD_RETURN_IF_ERROR(Write(std::exchange(pending_, {})));
    if (!sealed_) SYNOD_RETURN_IF_ERROR(Write({}));
    backlog_bytes_ = 0;
    SYNOD_RETURN_IF_ERROR(writer_.ForceSync());
    SYNOD_RETURN_IF_ERROR(directory_.CloseSegments(
        {writer_.end_of_previous_segment(), writer_.end()}, /*clean=*/true));
    return UpdateIndex();
  }

  const LogOptions options_;
  LogEnvironment environment_;

  // The background executor's, between the start and Close.
  Directory directory_;
  Catalog catalog_;

  // The writer's, likewise.
  SegmentWriter writer_;
  std::vector<Record> writing_;

  std::atomic<std::size_t> backlog_bytes_ = 0;
  bool closed_ = false;

  std::mutex mutex_;  // Guards the rest. Never held during I/O or a callback.
  std::vector<Record> pending_;
  Ticket appended_ = 0;
  Ticket wanted_ = 0;  // The last append that asked for a sync.
  Ticket synced_ = 0;
  std::vector<WaitingRead> waiting_reads_;  // In the order of their tickets.
  Written unindexed_;                       // Synced.
  NewSegment next_segment_;
  Status failure_;
  bool failure_reported_ = false;
  bool writer_awake_ = false;
  bool sealed_ = true;  // Damage to any write with records would be told from a torn tail.
  bool wrote_since_tick_ = false;
  bool idle_write_due_ = false;
  bool next_segment_ordered_ = false;
  bool indexing_ordered_ = false;
};

}  // namespace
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
