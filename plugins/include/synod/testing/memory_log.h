// A log storage in memory, whose power a test can cut.
#pragma once

#include <memory>

#include "synod/export.h"
#include "synod/log_storage.h"

namespace synod::testing {

// It stands for the disk: it outlives the storages that are opened on it. Copies share that disk.
// Thread-safe.
class SYNOD_EXPORT MemoryLog {
 public:
  MemoryLog();

  std::unique_ptr<LogStorage> Open() const;

  // Undoes the writes and trims since the last synced write. Every call on a storage that was
  // opened before fails from now on.
  void Crash() const;

 private:
  struct Disk;
  class Storage;

  std::shared_ptr<Disk> disk_;
};

}  // namespace synod::testing
