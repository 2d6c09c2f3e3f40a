#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "base/mutex.h"
#include "node/api/node.h"
#include "node/api/node_logger.h"
#include "node/api/reaper.h"
#include "node/threads.h"
#include "synod/pnode.h"
#include "synod/transport.h"

namespace synod {

// Runs a Node on real threads, sockets and files. Thread-safe.
class NodeHost {
 public:
  // `options` must have passed CheckOptions. Throws std::system_error if the system refuses a
  // thread or descriptor.
  static Result<std::unique_ptr<NodeHost>> Start(Options options);

  // Stops the node first, since that may be destroyed only once no thread can run its tasks.
  ~NodeHost() { static_cast<void>(Stop({})); }

  // For a caller that is InsideCallback: lets go of `owner`, which owns this host, on another
  // thread. No listener is called any more.
  void DestroyLater(std::shared_ptr<void> owner);

  Node& node() const { return *node_; }

  // As PNode's. Not while InsideCallback.
  Status Stop(const StopOptions& options);
  Status ReloadTls() const;

  // Whether Stop would wait for the calling thread.
  bool InsideCallback() const;

  // Adds what only the host knows.
  void Describe(NodeStatus& status) const;

 private:
  explicit NodeHost(const Options& options) : threads_(options, this) {}

  Status Open(Options options);

  Reaper reaper_;
  std::shared_ptr<NodeLogger> logger_;
  SystemClock clock_;
  const std::unique_ptr<FileSystem> files_ = NewPosixFileSystem();
  Threads threads_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<Node> node_;

  Mutex stop_mutex_;
  std::optional<Status> stop_status_ SYNOD_GUARDED_BY(stop_mutex_);  // Set once it has stopped.
  std::atomic<std::thread::id>
      stopper_;  // That thread runs the callbacks of the calls that it ends.
};

}  // namespace synod
