#pragma once

#include <optional>

#include "base/mutex.h"
#include "storage/custom/custom_groups.h"
#include "storage/custom/custom_store.h"
#include "storage/custom/custom_writer.h"
#include "storage/disk_space.h"
#include "storage/log.h"

namespace synod::storage {

// The recurring work on a user's storage, done on the background executor: it watches the disk,
// reopens a storage that has failed, removes trimmed entries and reports the log's usage.
class CustomUpkeep {
 public:
  CustomUpkeep(const LogOptions& options, LogEnvironment& environment, CustomStore& store,
               CustomGroups& groups, CustomWriter& writer, DiskSpace& space)
      : options_(options),
        environment_(environment),
        store_(store),
        groups_(groups),
        writer_(writer),
        space_(space) {}

  // Posts a run if one is due or `urgent`, unless the last has not ended. Thread-safe.
  void Tick(Time now, bool urgent);

 private:
  void Run();
  void TendFailure();
  Status TrimAndMeasure();

  const LogOptions& options_;
  LogEnvironment& environment_;
  CustomStore& store_;
  CustomGroups& groups_;
  CustomWriter& writer_;
  DiskSpace& space_;
  std::optional<LogUsage> usage_;  // As last reported.

  Mutex mutex_;
  bool ordered_ SYNOD_GUARDED_BY(mutex_) = false;  // Run is posted or running.
  Time ended_ SYNOD_GUARDED_BY(mutex_) = Time::min();
};

}  // namespace synod::storage
