#include "handle.h"

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <system_error>
#include <utility>

namespace synod::ldb {
namespace {

constexpr std::size_t kMemtableBytes = std::size_t{8} << 20;
constexpr std::size_t kMemtableRowBytes = 64;  // Beside a row's key and value, at most.

// Keys that share a longer start stay in one piece.
constexpr std::size_t kLongestPieceEnd = 256;

}  // namespace

Status FromLevelDb(const leveldb::Status& status) {
  if (status.ok()) return Status::Ok();
  const std::string text = "LevelDB: " + status.ToString();
  if (status.IsCorruption()) return {StatusCode::kCorruption, text};
  const bool full = text.ends_with(std::generic_category().message(ENOSPC));
  return {full ? StatusCode::kNoSpace : StatusCode::kIoError, text};
}

Handle::~Handle() {
  env_.RefuseTables();
  const std::lock_guard wait(compaction_);
}

Status Handle::Open(bool create) {
  leveldb::Options options;
  options.env = env_.get();
  options.create_if_missing = create;  // With CURRENT missing, it would delete the tables.
  options.paranoid_checks = true;
  options.filter_policy = filter_.get();
  options.write_buffer_size = kMemtableBytes;
  options.max_file_size = std::size_t{16} << 20;
  options.max_open_files = 74;  // The least that LevelDB takes: 64 tables.
  leveldb::DB* opened = nullptr;
  const leveldb::Status status = leveldb::DB::Open(options, path_, &opened);
  db_.reset(opened);
  return FromLevelDb(status.ok() ? env_.failure() : status);
}

void Handle::NoticeNewMemtable() {
  const std::uint64_t present = env_.write_ahead_files();
  if (std::exchange(memtable_, present) != present) memtable_bytes_ = 0;
}

// LevelDB begins a new memtable when a write, however small, finds the present one full.
bool Handle::MayWrite() {
  NoticeNewMemtable();
  return !compacting_ || memtable_bytes_ < kMemtableBytes / 8 * 5;
}

// Each batch ends by deleting a key that sorts before all others. The first key of a new table,
// which the manifest records, thus has the sequence number of the table's last change.
Status Handle::Write(leveldb::WriteBatch& batch, std::size_t rows) {
  batch.Delete({"\0", 1});
  return Append(batch, rows + 1, /*sync=*/false);
}

// The second empty batch shows that the sync was completed: see write_ahead.h.
Status Handle::Sync() {
  leveldb::WriteBatch nothing;
  const Status synced = Append(nothing, 0, /*sync=*/true);
  return synced.ok() ? Append(nothing, 0, /*sync=*/false) : synced;
}

Status Handle::Append(leveldb::WriteBatch& batch, std::size_t rows, bool sync) {
  leveldb::WriteOptions options;
  options.sync = sync;
  const leveldb::Status written = db_->Write(options, &batch);
  NoticeNewMemtable();
  memtable_bytes_ += batch.ApproximateSize() + rows * kMemtableRowBytes;
  return FromLevelDb(written.ok() ? env_.failure() : written);
}

std::uint64_t Handle::TableBytes(const std::string& first, const std::string& last) {
  const leveldb::Range range(first, last);
  std::uint64_t bytes = 0;
  db_->GetApproximateSizes(&range, 1, &bytes);
  return bytes;
}

// Finds the key byte by byte. `end` always has more than `bytes` before it, so it is after `first`.
std::string Handle::EndOfPiece(const std::string& first, const std::string& last,
                               std::uint64_t bytes) {
  std::string end = last;
  for (std::string start; start.size() < kLongestPieceEnd && TableBytes(first, end) > 2 * bytes;) {
    const auto key = [&](int byte) { return start + static_cast<char>(byte); };
    const auto fits = [&](int byte) { return TableBytes(first, key(byte)) <= bytes; };
    const auto all = std::views::iota(0, 256);
    const auto over = static_cast<int>(std::ranges::partition_point(all, fits) - all.begin());
    if (over < 256) end = std::min(end, key(over));
    if (over == 0) break;
    start = key(over - 1);
  }
  return end;
}

void Handle::BeginCompaction() {
  compaction_.lock();
  compacting_ = true;
}

void Handle::RunCompaction(const std::string& first, const std::string& last) {
  const std::lock_guard begun(compaction_, std::adopt_lock);
  const leveldb::Slice from(first);
  const leveldb::Slice to(last);
  db_->CompactRange(&from, &to);
  compacting_ = false;
}

}  // namespace synod::ldb
