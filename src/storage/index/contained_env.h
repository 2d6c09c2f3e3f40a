// LevelDB's own Env compacts on a global thread that never ends, and maps its tables into memory,
// where a disk error would end the process. This one does neither.
#pragma once

#include <leveldb/env.h>

#include "base/file_system.h"
#include "base/thread_pool.h"

namespace synod::storage {

// LevelDB is often built without RTTI, and then so must its subclasses be. They are all in
// contained_env.cc. Other files only pass the Env on, since a sanitizer would ask for its type.
class ContainedEnv {
 public:
  // Both must outlive this.
  ContainedEnv(FileSystem& files, ThreadPool& compactor);
  ContainedEnv(const ContainedEnv&) = delete;
  ContainedEnv& operator=(const ContainedEnv&) = delete;
  ~ContainedEnv();

  leveldb::Env* get() const { return env_; }

 private:
  leveldb::Env* const env_;  // Owned.
};

}  // namespace synod::storage
