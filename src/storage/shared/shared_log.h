// The log's queues, and which work runs on which executor. log.cc has the calls and the writer's
// work, and log_background.cc the background executor's.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <vector>

#include "storage/backoff.h"
#include "storage/index/catalog.h"
#include "storage/log.h"
#include "storage/segments/directory.h"
#include "storage/segments/segment_scrubber.h"
#include "storage/segments/segment_writer.h"
#include "storage/shared/append_queue.h"
#include "storage/shared/housekeeper.h"

namespace synod::storage {

// After a failure the writer stops, Tick has the background executor reopen the log, and the writer
// restarts on the new segment with all that it had not acknowledged.
class SharedLog final : public Log {
 public:
  SharedLog(LogOptions options, LogEnvironment environment, Directory directory);

  Status Recover();

  Result<std::optional<std::string>> LoadState(GroupId group, std::uint64_t key) override {
    return catalog_.State(group, key);
  }
  Result<std::uint64_t> LoadTrim(GroupId group) override { return catalog_.Trim(group); }
  Result<std::vector<Record>> LoadEntries(const EntryRange& range) override {
    return catalog_.Entries(range);
  }
  Result<std::optional<std::string>> LoadMeta(GroupId group, std::uint64_t instance) override {
    return catalog_.Meta(group, instance);
  }
  Status Store(std::vector<Record> records) override;
  Ticket Append(std::vector<Record> records, bool sync) override;
  void Read(const EntryRange& range, ReadDone done) override;
  void Scrub(std::size_t bytes, Function<void(ScrubStep)> done) override;
  void Tick() override;
  std::size_t backlog_bytes() const override { return backlog_bytes_; }
  void SetHeadroom(std::uint64_t bytes) override { housekeeper_.space().set_headroom(bytes); }
  Time busy_since() const override { return writer_.busy_since(); }
  Status Close() override;

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct WaitingRead {
    Ticket after;
    EntryRange range;
    ReadDone done;
  };

  // These two return unlocked.
  void WakeWriter(Lock& lock);
  void StartReads(Lock& lock);

  // On the writer, or at the start or Close. Those that take the lock unlock meanwhile.
  void RunWriter();
  void WritePending(Lock& lock);
  Status Write(Lock& lock, bool even_if_empty);
  void StartBackgroundWork(Lock& lock, bool idle, bool copied);
  void StopWriter(Lock& lock);
  Status Finish();

  // On the background executor, or at the start or Close.
  void PrepareSegment(LogPosition ended);
  Status IndexWritten();
  Status UpdateIndex();
  void KeepHouse();
  Status Shrink();
  void ReportUsage();
  void ReportRepairs();
  void Reopen();
  Result<NewSegment> CheckAndStartAfter(const SegmentWriter::Ends& ends);
  void FailOn(const Status& status);

  const LogOptions options_;
  LogEnvironment environment_;

  // The background executor's, between the start and Close.
  Directory directory_;
  Catalog catalog_;
  Housekeeper housekeeper_;
  SegmentScrubber scrubber_;
  Time check_place_at_ = Time::min();

  // The writer's, likewise.
  SegmentWriter writer_;
  bool failure_reported_ = false;  // And no recovery since.

  std::atomic<std::size_t> backlog_bytes_ = 0;
  bool closed_ = false;

  std::mutex mutex_;  // Guards the rest. Never held during I/O or a callback.
  AppendQueue queue_;
  Ticket appended_ = 0;
  Ticket wanted_ = 0;  // The last append that asked for a sync.
  Ticket synced_ = 0;
  SegmentWriter::Ends synced_ends_;
  std::uint64_t damaged_segment_ = 0;       // The writer leaves it, so that it can be replaced.
  std::vector<WaitingRead> waiting_reads_;  // In the order of their tickets.
  bool writer_awake_ = false;
  bool sealed_ = true;  // Every write with records is followed by one that summarizes it.
  bool wrote_since_tick_ = false;
  bool idle_write_due_ = false;
  bool indexing_ordered_ = false;

  NewSegment next_segment_;
  bool next_segment_ordered_ = false;
  Time next_segment_retry_ = Time::min();

  std::uint64_t copy_horizon_ = 0;  // See Housekeeper::NextCopies.
  Time housekeeping_due_ = Time::min();
  bool housekeeping_ordered_ = false;
  bool ran_out_of_space_ = false;  // And the housekeeper has not been told.

  Status failure_;
  bool writer_stopped_ = false;  // It has seen `failure_` and left `stopped_at_`.
  SegmentWriter::Ends stopped_at_;
  Backoff reopening_{std::chrono::milliseconds(100), std::chrono::seconds(2)};
  bool reopening_ordered_ = false;
  NewSegment restart_segment_;
};

}  // namespace synod::storage
