#pragma once

#include <atomic>

#include "base/file_system.h"
#include "base/meter.h"
#include "base/reporter.h"
#include "base/runtime.h"
#include "group/env/notifier.h"

namespace synod {

// The node's clock, files, threads and outputs. All are thread-safe, and outlive the groups.
struct Services {
  const Clock& clock;
  FileSystem& files;
  Executor& workers;    // State machines, and the callbacks of their answers. Short tasks only.
  Executor& snapshots;  // Writes and restores checkpoints, which may take long.
  Executor& transfers;  // One thread, for the files of checkpoints and for users' factories.
  Notifier& notifier;
  Reporter reporter;
  Meter meter;
  const std::atomic<bool>& halted;  // The node is stopping: start no more work.
};

}  // namespace synod
