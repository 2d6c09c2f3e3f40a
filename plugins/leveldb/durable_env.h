#pragma once

#include <leveldb/env.h>

#include <cstdint>
#include <string>

#include "disk.h"

namespace synod::ldb {

// The Env of one opening of one database. It makes a synced write cover all earlier ones: LevelDB
// alone syncs only the newest write-ahead file, and not its name. It opens what a power cut or a
// full disk has left: see Recovery. It also maps nothing into memory and keeps no text log.
// Thread-safe.
//
// LevelDB is often built without RTTI, and then so must its subclasses be. So they are all in
// durable_env.cc, and other files only pass the Env on.
class DurableEnv {
 public:
  DurableEnv(Disk& disk, const std::string& directory);
  DurableEnv(const DurableEnv&) = delete;
  DurableEnv& operator=(const DurableEnv&) = delete;
  ~DurableEnv();

  leveldb::Env* get() const;

  // The first failed append or sync. LevelDB hears of that only at its next append, so ask after
  // each write. The database must then be opened anew.
  leveldb::Status failure() const;

  // How many it has begun. Each has its own memtable.
  std::uint64_t write_ahead_files() const;

  // Fails every new table from now on, which is the only way to end a long compaction.
  void RefuseTables();

 private:
  class Env;

  Env* const env_;  // Owned.
};

}  // namespace synod::ldb
