#pragma once

#include <leveldb/db.h>
#include <leveldb/filter_policy.h>
#include <leveldb/write_batch.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "durable_env.h"
#include "synod/status.h"

namespace synod::ldb {

Status FromLevelDb(const leveldb::Status& status);

// One opening of LevelDB.
//
// LevelDB 1.23 crashes if it fails at anything else while it runs a compaction that was asked for:
// 1. The failure wakes the caller of CompactRange, which takes its request back.
// 2. The compaction ends later, and writes through the null pointer that is left.
// The two things that can fail beside it are a sync and the flush of a full memtable. So DurableEnv
// hides a failed sync from LevelDB, and writers wait for MayWrite.
class Handle {
 public:
  Handle(Disk& disk, const std::string& directory) : path_(directory), env_(disk, directory) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();  // Cuts a compaction short, and waits for it.

  Status Open(bool create);
  leveldb::DB& db() { return *db_; }  // For reading.

  // These need the database's exclusive lock.
  bool MayWrite();
  Status Write(leveldb::WriteBatch& batch, std::size_t rows);  // Never of an empty batch.
  Status Sync();

  std::uint64_t TableBytes(const std::string& first, const std::string& last);

  // A key up to `last` before which the tables hold about `bytes` from `first` on.
  std::string EndOfPiece(const std::string& first, const std::string& last, std::uint64_t bytes);

  // One compaction at a time. It begins under the database's lock, and is then run without it.
  void BeginCompaction();
  void RunCompaction(const std::string& first, const std::string& last);

 private:
  void NoticeNewMemtable();
  Status Append(leveldb::WriteBatch& batch, std::size_t rows, bool sync);

  // These four end in reverse order, each before those that it uses.
  const std::string path_;
  DurableEnv env_;
  const std::unique_ptr<const leveldb::FilterPolicy> filter_{leveldb::NewBloomFilterPolicy(10)};
  std::unique_ptr<leveldb::DB> db_;

  std::mutex compaction_;  // Held from BeginCompaction on, which keeps the object alive.
  std::atomic<bool> compacting_ = false;
  std::uint64_t memtable_ = 0;      // Its number, as in DurableEnv::write_ahead_files.
  std::size_t memtable_bytes_ = 0;  // At least three quarters of what LevelDB counts.
};

}  // namespace synod::ldb
