#include "compactor.h"

#include <algorithm>
#include <chrono>

#include "pause.h"

namespace synod::ldb {
namespace {

constexpr std::chrono::seconds kCompactionInterval{1};

// A compaction that fails has the database opened anew, which holds up every group.
constexpr std::chrono::seconds kCompactionRetryPause{30};

// Compactions take no more than one part in so many of the time.
constexpr int kCompactionShare = 4;

// Faster writers would have to wait for the pieces, and make LevelDB compact by itself.
constexpr double kBusyBytesPerSecond = 2 << 20;

// Less garbage is not worth a pass.
constexpr std::uint64_t kLeastGarbageBytes = std::uint64_t{1} << 20;

// Of a piece's rows, so many are read at a time to measure it.
constexpr std::size_t kMeasuredBytes = std::size_t{64} << 10;

}  // namespace

void Compactor::Run(const std::stop_token& stop, Sweeper& sweeper) {
  for (std::chrono::nanoseconds pause = kCompactionInterval;;) {
    const std::uint64_t before = database_->written_bytes();
    if (!Pause(stop, pause)) return;
    const auto written = static_cast<double>(database_->written_bytes() - before);
    const bool busy = written > kBusyBytesPerSecond * std::chrono::duration<double>(pause).count();
    sweeper.Sweep();
    const auto began = std::chrono::steady_clock::now();
    const Result<bool> more = busy ? false : Step();
    pause = (kCompactionShare - 1) * (std::chrono::steady_clock::now() - began);
    if (more.ok() && more.value()) continue;
    pause = std::max<std::chrono::nanoseconds>(
        pause, more.ok() ? kCompactionInterval : kCompactionRetryPause);
  }
}

Result<bool> Compactor::Step() {
  const std::string last(kAfterAllKeys);
  if (!database_->damage().found().ok()) return false;
  if (!next_) {
    garbage_bytes_ = database_->garbage_bytes();
    if (garbage_bytes_ < std::max(kLeastGarbageBytes, database_->TableBytes("", last) / 4)) {
      // A table that a scan was using is deleted only by a later compaction, however empty.
      if (tables_linger_ && !database_->has_cursors()) {
        tables_linger_ = !database_->Compact(last, last).ok();
      }
      return false;
    }
    next_ = "";
    skipped_ = false;
  }
  Result<std::string> end = database_->EndOfPiece(*next_, last, piece_bytes_);
  if (!end.ok()) return end.status();
  const Result<bool> fits = HasRoomFor(*next_, end.value());
  if (!fits.ok()) return fits.status();
  Status compacted = fits.value() ? database_->CompactPiece(*next_, end.value()) : Status::Ok();
  if (!compacted.ok() && compacted.code() != StatusCode::kNoSpace) return compacted;
  skipped_ |= !fits.value() || !compacted.ok();  // A later piece may be all garbage, and make room.
  next_ = std::move(end).value();
  if (next_ != last) return compacted.ok() ? Result<bool>(true) : compacted;
  next_.reset();
  tables_linger_ = true;
  if (skipped_) return Status(StatusCode::kNoSpace, "the disk has no room for a compaction");
  const Status forgotten = database_->ForgetGarbage(garbage_bytes_);
  return forgotten.ok() ? Result<bool>(false) : forgotten;
}

// The rows that stay are written anew before the old tables go. They may take half of the free
// space: the tables at the ends of the piece are rewritten too, and the node's log needs room.
Result<bool> Compactor::HasRoomFor(const std::string& first, const std::string& last) {
  const std::uint64_t room = database_->FreeBytes() / 2;
  if (database_->TableBytes(first, last) <= room) return true;
  const auto cursor = database_->Scan(first, last);
  if (!cursor.ok()) return cursor.status();
  for (std::uint64_t bytes = 0; bytes <= room;) {
    const Result<Rows> rows = cursor.value()->Next(kMeasuredBytes);
    if (!rows.ok()) return rows.status();
    if (rows.value().empty()) return true;
    for (const auto& [key, value] : rows.value()) bytes += key.size() + value.size();
  }
  return false;
}

}  // namespace synod::ldb
