// Decides which segments to make, free and copy forward, and which groups should trim.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "storage/disk_space.h"
#include "storage/index/catalog.h"
#include "storage/log.h"
#include "storage/retry_timer.h"
#include "storage/segments/directory.h"

namespace synod::storage {

// Not thread-safe. It decides by what the catalog has been given, all of which is synced.
class Housekeeper {
 public:
  static constexpr Duration kUsageInterval = std::chrono::milliseconds(100);

  Housekeeper(const LogOptions& options, LogEnvironment& environment, Directory& directory,
              Catalog& catalog)
      : options_(options),
        environment_(environment),
        directory_(directory),
        catalog_(catalog),
        space_(
            options, environment, [&directory] { return directory.CheckPresent(); },
            [&directory] { directory.DropSpares(); }) {}

  DiskSpace& space() { return space_; }

  // Closes the open segments at `ends` and adds one, as small as a block if it must be.
  Result<NewSegment> StartAfter(const std::vector<LogPosition>& ends,
                                std::optional<LogPosition> seal = {});

  // Adds a segment, a smaller one if space is short, and closes the one that ended at `ended`.
  Result<NewSegment> AddSegment(LogPosition ended);

  // Measures the free space, and resumes a stalled index if there is room.
  Status CheckSpace();

  Status FreeDeadSegments();

  // The next piece of the live records of mostly dead segments. `horizon` is the segment of the
  // last write that held more than copies. No later one is copied from, so copying comes to an end.
  // Damaged segments before `writing`, the writer's, are emptied too, however live they are.
  Result<std::vector<Record>> NextCopies(std::uint64_t horizon, std::uint64_t writing);

  // The damaged segments that have been freed since the last call.
  std::vector<std::uint64_t> TakeReplaced() { return std::exchange(replaced_, {}); }

  // The usage, if it has changed and it is not too soon to say so.
  Result<std::optional<LogUsage>> NewUsage();
  bool usage_postponed() const { return usage_postponed_; }

 private:
  // Whether the writer has left `segment`, and the catalog has all of its writes.
  bool HasEnded(const Segment& segment) const;
  std::uint64_t TotalBytes() const;
  Result<NewSegment> AddSegmentOfAtLeast(std::uint64_t least, LogPosition ended);
  bool WorthCopying(const Segment& segment, std::uint64_t live, std::uint64_t horizon,
                    bool over_budget) const;
  Result<Selection> SelectPiece(std::uint64_t horizon, std::uint64_t writing);
  Catalog::LiveBytes SegmentsToUnpin(const Catalog::LiveBytes& live, Time now);

  // Runs `change`, and once more after giving up the reserve if it lacked space.
  template <typename Change>
  Status WithRoom(const Change& change);

  const LogOptions& options_;
  LogEnvironment& environment_;
  Directory& directory_;
  Catalog& catalog_;
  DiskSpace space_;

  bool stall_noticed_ = false;  // The present stall of the index has been counted as a failure.
  // When to try to resume a stalled index.
  RetryTimer resume_{std::chrono::seconds(1), std::chrono::seconds(60)};
  PausedShares paused_;  // Not to be copied from for a while: they are damaged or unreadable.
  std::vector<std::uint64_t> replaced_;

  std::optional<LogUsage> usage_;  // As last reported.
  Time next_usage_ = Time::min();
  bool usage_postponed_ = false;
  Catalog::LiveBytes unpinning_;               // The live bytes of the segments behind its pins.
  std::map<std::uint64_t, Time> asked_since_;  // When each segment's pins were first reported.
};

}  // namespace synod::storage
