#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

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

  // Once the executors have stopped and the groups are closed: ends the one under way, and refuses
  // later ones.
  void Close(const Status& why);

 private:
  struct Job;

  // A job is a chain of steps, of which only one is under way at a time.
  void Then(Function<Status()> step);
  Status NextGroup();
  Status CatchUp();
  Status OnCurrent(const Status& read);
  Status OnExport(const Result<Export>& exported);
  Status CopyValues();
  Status RetryIfBusy(const Status& failure);
  Status SkipIfDestroyed(const Status& failure);
  void Report();
  void End(const Status& why);

  const Options& options_;
  const Runtime& runtime_;
  Notifier& notifier_;
  const Reporter& reporter_;
  const std::atomic<bool>& halted_;

  std::mutex mutex_;  // For setting and clearing the two below. Between, the job is its chain's.
  std::unique_ptr<Job> job_;
  Status closed_;
};

}  // namespace synod
