#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "base/mutex.h"
#include "storage/custom/custom_groups.h"
#include "storage/custom/custom_store.h"
#include "storage/log.h"
#include "storage/log_health.h"
#include "storage/sync_progress.h"
#include "storage/write_watch.h"

namespace synod::storage {

// Queues the appends for a user's storage, makes one Write of all that are pending, and
// acknowledges them. A failed write is kept, and written again with whatever has followed it.
// LogHealth has the states of a failure.
//
// Thread-safe, except where noted. Its lock is never held during I/O or a callback.
class CustomWriter {
 public:
  // Runs on the background executor, once the appends that the read must see are synced.
  using Reader = Function<Result<std::vector<Record>>(const EntryRange&)>;

  CustomWriter(const LogOptions& options, LogEnvironment& environment, CustomStore& store,
               CustomGroups& groups, Reader reader);

  // Only while the executors run nothing of the log's. These work on the calling thread, post
  // nothing, and write nothing to a storage that has failed.

  Status WriteNow(std::vector<Record> records);
  void Finish();  // Writes what is pending.
  void RecordFailure(const Status& status);
  void ReplaceFailure(const Status& failure);

  // As in Log.

  Ticket Append(std::vector<Record> records, bool sync);
  void Read(const EntryRange& range, Log::ReadDone done);
  bool Tick(Time now);  // Returns whether it is time to reopen the storage.
  std::size_t backlog_bytes() const { return backlog_bytes_; }
  Time busy_since() const { return watch_.busy_since(); }

  // For the background executor.

  Status failure() const;

  // Stops the writer, unless `status` is OK. Corruption overrules an earlier, milder failure.
  void FailOn(const Status& status);

  // Moves to kReopening if that is due, and returns the state. In kStopped and kReopening the
  // writer leaves the storage alone, until the background executor calls EndReopening.
  LogHealth::State TryBeginReopening(Time now);
  void EndReopening(const Status& outcome);

 private:
  // What is to be posted once the lock is released.
  struct Work {
    bool wake_writer = false;
    std::vector<Task> reads;
  };

  Work TakeWork() SYNOD_REQUIRES(mutex_);
  void Post(Work work) SYNOD_EXCLUDES(mutex_);
  void KeepWorst(const Status& status) SYNOD_REQUIRES(mutex_);

  // On the writer executor. WriteAndAcknowledge and Stop release the lock meanwhile.
  void Run() SYNOD_EXCLUDES(mutex_);
  void TakePending() SYNOD_REQUIRES(mutex_);
  void WriteAndAcknowledge() SYNOD_REQUIRES(mutex_);
  Status Write(std::vector<Record>& records, bool sync) SYNOD_EXCLUDES(mutex_);
  void Stop() SYNOD_REQUIRES(mutex_);

  const LogOptions& options_;
  LogEnvironment& environment_;
  CustomStore& store_;
  CustomGroups& groups_;
  Reader reader_;
  std::atomic<std::size_t> backlog_bytes_ = 0;  // Changed under the lock.

  // The writer executor's.
  std::vector<Record> writing_;
  WriteWatch watch_;

  mutable Mutex mutex_;
  std::vector<Record> pending_ SYNOD_GUARDED_BY(mutex_);
  SyncProgress tickets_ SYNOD_GUARDED_BY(mutex_);
  LogHealth health_ SYNOD_GUARDED_BY(mutex_);
  Ticket idle_through_ SYNOD_GUARDED_BY(mutex_) = 0;  // The last append before the log fell idle.
  bool awake_ SYNOD_GUARDED_BY(mutex_) = false;       // Run is posted or running.
  bool wrote_since_tick_ SYNOD_GUARDED_BY(mutex_) = false;
};

}  // namespace synod::storage
