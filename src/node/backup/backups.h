#pragma once

#include <memory>
#include <string>

#include "base/mutex.h"
#include "node/cluster/cluster_manager.h"

namespace synod {

// Runs a node's backups, one at a time and one group after another. Each group comes from the
// ExportServer of one of its members: this node's own, if it is one. Thread-safe.
class Backups {
 public:
  // `cluster` must outlive it.
  explicit Backups(ClusterManager& cluster);
  ~Backups();

  void Start(const std::string& directory, BackupCallback done, const BackupOptions& options);

  // Once the executors have stopped and the groups are closed: ends the backup under way, and
  // refuses later ones.
  void Close(const Status& why);

 private:
  struct Job;

  // A job is a chain of steps, of which only one is under way at a time. So steps take no lock.
  void Then(Job& job, Function<Status()> step);
  AnswerCallback Then(Job& job, Status (Backups::*step)(Job&, const Answer&));
  Status ListGroups(Job& job);
  Status NextGroup(Job& job);
  Status BeginExport(Job& job);
  Status OnExport(Job& job, const Answer& answer);
  Status ReadNext(Job& job);
  Status OnRead(Job& job, const Answer& answer);
  Status Retry(Job& job, const Status& failure);
  void EndExport(Job& job);
  void Report(Job& job);
  void End(const Status& why) SYNOD_EXCLUDES(mutex_);

  ClusterManager& cluster_;
  const ClusterEnv& env_;

  Mutex mutex_;
  std::unique_ptr<Job> job_ SYNOD_GUARDED_BY(mutex_);  // Lives until End.
  Status closed_ SYNOD_GUARDED_BY(mutex_);
};

}  // namespace synod
