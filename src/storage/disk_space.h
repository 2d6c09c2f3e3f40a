// Watches the free space, and holds some back for when the disk is nearly full.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "storage/log.h"

namespace synod::storage {

// Not thread-safe. Its own failures are no failures of the log: the next Measure tries again.
class DiskSpace {
 public:
  // `check_directory` is as CheckInPlace. `drop_spares` gives back whatever else the log can do
  // without.
  DiskSpace(const LogOptions& options, const LogEnvironment& environment,
            Function<Status()> check_directory, Task drop_spares)
      : options_(options),
        environment_(environment),
        check_directory_(std::move(check_directory)),
        drop_spares_(std::move(drop_spares)) {}

  // Finds the reserve of an earlier process, and gives it up if the start may need the room.
  void Start();

  // Decides whether the disk is full, and gives up or makes the reserve to match.
  void Measure();

  // An operation has failed with NoSpace. A quota can cause that while plenty seems free, so the
  // disk counts as full for a while, whatever is measured.
  void OnNoSpace();

  void set_headroom(std::uint64_t bytes) { headroom_ = bytes; }  // Any thread.

  bool full() const { return full_; }
  bool tight() const { return tight_; }                     // Two more segments would make it full.
  std::uint64_t free_bytes() const { return free_bytes_; }  // As last measured.

 private:
  std::string ReservePath() const;
  bool ReadFreeBytes();
  void BecomeFull();
  void Release();
  Status MakeReserve();
  Status FillReserve(File& file);

  const LogOptions& options_;
  const LogEnvironment& environment_;
  Function<Status()> check_directory_;
  Task drop_spares_;
  std::uint64_t free_bytes_ = 0;
  std::uint64_t held_bytes_ = 0;  // The space that the reserve file takes up so far.
  std::atomic<std::uint64_t> headroom_ = 0;
  bool full_ = false;
  bool tight_ = false;
  Time full_until_ = Time::min();
};

}  // namespace synod::storage
