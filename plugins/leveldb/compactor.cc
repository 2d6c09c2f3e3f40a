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

}  // namespace

void Compactor::Run(const std::stop_token& stop) {
  for (std::chrono::nanoseconds pause = kCompactionInterval;;) {
    const std::uint64_t before = database_->written_bytes();
    if (!Pause(stop, pause)) return;
    const auto written = static_cast<double>(database_->written_bytes() - before);
    const bool busy = written > kBusyBytesPerSecond * std::chrono::duration<double>(pause).count();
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
    if (garbage_bytes_ < kLeastGarbageBytes || garbage_bytes_ < database_->TableBytes() / 4) {
      // A table that a scan was using is deleted only by a later compaction, however empty.
      if (tables_linger_ && !database_->has_cursors()) {
        tables_linger_ = !database_->Compact(last, last).ok();
      }
      return false;
    }
    next_ = "";
  }
  Result<std::string> end = database_->CompactPiece(*next_, last, piece_bytes_);
  if (!end.ok()) return end.status();
  next_ = std::move(end).value();
  if (next_ != last) return true;
  next_.reset();
  tables_linger_ = true;
  const Status forgotten = database_->ForgetGarbage(garbage_bytes_);
  return forgotten.ok() ? Result<bool>(false) : forgotten;
}

}  // namespace synod::ldb
