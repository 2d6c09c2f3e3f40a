#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "storage/log.h"

namespace synod {

// The built-in log of a directory that no node is using, for its blocking calls alone. One thread
// at a time. Destroying it without Close is like a crash.
class OfflineLog {
 public:
  // `files` must outlive it.
  OfflineLog(std::string directory, FileSystem& files, IndexStoreOpener open_index);

  Status Open();
  Log& log() { return *log_; }

  // As Log::Store. It starts a new segment now and then, which a log without threads would not.
  Status Store(std::vector<Record> records);
  Status Close();

 private:
  const std::string directory_;
  FileSystem& files_;
  const IndexStoreOpener open_index_;
  const std::unique_ptr<Clock> clock_;
  const std::unique_ptr<Executor> nobody_;
  std::unique_ptr<Log> log_;
  std::size_t segment_bytes_ = 0;
};

}  // namespace synod
