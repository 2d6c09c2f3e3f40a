#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "group/group_api.h"
#include "node/runtime.h"
#include "storage/log.h"

namespace synod {

// Runs a node's backups, one at a time and one group after another. Thread-safe.
class Backups {
 public:
  // The references must outlive it.
  Backups(const Options& options, const Runtime& runtime, Notifier& notifier,
          const Reporter& reporter, const std::atomic<bool>& halted);
  ~Backups();

  void Start(const std::string& directory, std::vector<GroupPin> groups, Log& log,
             BackupCallback done, const BackupOptions& options);

  // Once the executors have stopped and the groups are closed: ends the backup under way, and
  // refuses later ones.
  void Close(const Status& why);

 private:
  struct Job;

  // A job is a chain of steps, of which only one is under way at a time. So steps take no lock.
  void Then(Job& job, Function<Status()> step);
  Status NextGroup(Job& job);
  Status CatchUp(Job& job);
  Status OnCurrent(Job& job, const Status& read);
  Status OnExport(Job& job, const Result<Export>& exported);
  Status CopyValues(Job& job);
  Status RetryIfBusy(Job& job, const Status& failure);
  Status SkipIfDestroyed(Job& job, const Status& failure);
  void Report(Job& job);
  void End(const Status& why) SYNOD_EXCLUDES(mutex_);

  const Options& options_;
  const Runtime& runtime_;
  Notifier& notifier_;
  const Reporter& reporter_;
  const std::atomic<bool>& halted_;

  Mutex mutex_;
  std::unique_ptr<Job> job_ SYNOD_GUARDED_BY(mutex_);  // Lives until End.
  Status closed_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
