#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "node/routing/routing.h"
#include "storage/log.h"

namespace synod {

// A group that cannot be reached, is busy or has no majority fails a backup after this time, which
// is well before the backup's deadline.
inline Duration BackupPatience(const Options& options) {
  return std::max<Duration>(std::chrono::seconds(30), 10 * options.lease);
}

// Gives the state of this node's replicas to the node that writes a backup, which may be this one.
// For another node a checkpoint is written beside this node's own, and goes once it has been read
// or the reader has fallen silent. Thread-safe.
class ExportServer {
 public:
  // It takes its requests from `routing`. The references must outlive it.
  ExportServer(Routing& routing, Log& log);

 private:
  struct Session {
    GroupPin group;
    std::string scratch;  // Empty if the checkpoint is written into the backup itself.
    Time given_up_by;     // The backup has timed out by then, and may never have heard of this.
    Export exported{};
    Time expires = kNever;
  };

  void Begin(const CallServer::Call& call, AnswerCallback respond);
  void Save(std::uint64_t id, GroupApi& group, ExportPlace place, Time deadline,
            AnswerCallback respond);
  Answer OnSaved(std::uint64_t id, const Result<Export>& exported);
  void Read(const routing::Request::ReadExport& request, AnswerCallback respond);
  void Watch(std::uint64_t id, Duration delay);
  void End(std::uint64_t id);
  Duration patience() const;

  const RoutingEnv& env_;
  Log& log_;
  Mutex mutex_;
  std::map<std::uint64_t, Session> sessions_ SYNOD_GUARDED_BY(mutex_);
  std::uint64_t last_id_ SYNOD_GUARDED_BY(mutex_) = 0;
};

}  // namespace synod
