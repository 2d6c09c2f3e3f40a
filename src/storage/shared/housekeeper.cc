#include "storage/shared/housekeeper.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod::storage {
namespace {

constexpr std::size_t kPieceRecords = 256;
constexpr std::uint64_t kPieceBytes = std::uint64_t{256} << 10;
constexpr std::uint64_t kCopyAgeSegments = 3;  // Younger records may soon be trimmed anyway.
constexpr std::uint64_t kRoomForIndexBytes = std::uint64_t{8} << 20;
constexpr Duration kDamagedRetry = std::chrono::milliseconds(500);
constexpr Duration kUnreadableRetry = std::chrono::minutes(1);
constexpr Duration kPinPatience = std::chrono::seconds(5);

std::uint64_t RoundDownToBlocks(std::uint64_t bytes) { return bytes / kBlockBytes * kBlockBytes; }

}  // namespace

template <typename Change>
Status Housekeeper::WithRoom(const Change& change) {
  Status status = change();
  if (status.code() != StatusCode::kNoSpace || directory_.in_doubt()) return status;
  space_.OnNoSpace();
  return change();
}

bool Housekeeper::HasEnded(const Segment& segment) const {
  return segment.closed || segment.sequence < catalog_.last_write().start.segment;
}

std::uint64_t Housekeeper::TotalBytes() const {
  const LogPosition end = catalog_.last_write().end();
  std::uint64_t bytes = 0;
  for (const Segment& segment : directory_.manifest().segments) {
    bytes += std::max(segment.size, segment.sequence == end.segment ? end.offset : 0);
  }
  return bytes;
}

Result<NewSegment> Housekeeper::StartAfter(const std::vector<LogPosition>& ends,
                                           std::optional<LogPosition> seal) {
  catalog_.CloseSegmentFiles();
  SYNOD_RETURN_IF_ERROR(
      WithRoom([&] { return directory_.CloseSegments(ends, /*clean=*/false, seal); }));
  space_.Measure();
  SYNOD_RETURN_IF_ERROR(FreeDeadSegments());
  return AddSegmentOfAtLeast(kBlockBytes, {});
}

Result<NewSegment> Housekeeper::AddSegment(LogPosition ended) {
  return AddSegmentOfAtLeast(RoundUpToBlocks(options_.segment_bytes / 64), ended);
}

// On a full disk the log must still move on, because only a segment that has ended can be freed.
// The new segment leaves most of the room to checkpoints.
Result<NewSegment> Housekeeper::AddSegmentOfAtLeast(std::uint64_t least, LogPosition ended) {
  for (std::uint64_t size = options_.segment_bytes;; size /= 2) {
    if (space_.full()) size = std::min(size, space_.free_bytes() / 4);
    size = std::max(least, RoundDownToBlocks(size));
    Result<NewSegment> segment = directory_.AddSegment(size, ended);
    if (segment.status().code() != StatusCode::kNoSpace) return segment;
    // Rare: there is no room for the next segment.
    const bool was_full = space_.full();
    space_.OnNoSpace();
    if (directory_.in_doubt() || (size == least && was_full)) return segment;
  }
}

Status Housekeeper::CheckSpace() {
  const Time now = environment_.clock.Now();
  if (catalog_.stalled() && !std::exchange(stall_noticed_, true)) {
    space_.OnNoSpace();
    resume_.Fail(now);
  }
  space_.Measure();
  const std::uint64_t needed = std::min<std::uint64_t>(kRoomForIndexBytes, options_.segment_bytes);
  if (!catalog_.stalled() || !resume_.due(now) || space_.free_bytes() < needed) return Status::Ok();
  stall_noticed_ = false;
  return catalog_.Resume();
}

// Every record of a dead segment has given way to a synced one that is still in the log, so a
// rebuild finds the same. The segment of the last write stays, to show where the log ends.
Status Housekeeper::FreeDeadSegments() {
  SYNOD_ASSIGN_OR_RETURN(const Catalog::LiveBytes live, catalog_.Live());
  std::vector<std::uint64_t> dead;
  for (const Segment& segment : directory_.manifest().segments) {
    if (segment.sequence >= catalog_.last_write().start.segment) break;
    if (!live.contains(segment.sequence)) dead.push_back(segment.sequence);
  }
  if (dead.empty()) return Status::Ok();
  SYNOD_RETURN_IF_ERROR(
      catalog_.Flush());  // So that a start checks the write that superseded them.
  catalog_.CloseSegmentFiles();
  Status freed = WithRoom([&] {
    return directory_.Free(dead,
                           space_.full() ? std::nullopt : std::optional(options_.segment_bytes));
  });
  for (const std::uint64_t sequence : dead) {
    if (!directory_.WasFreed(sequence) || catalog_.damaged().erase(sequence) == 0) continue;
    replaced_.push_back(sequence);
    directory_.DropSpares();  // The damaged file may have bad sectors.
  }
  return freed;
}

bool Housekeeper::WorthCopying(const Segment& segment, std::uint64_t live, std::uint64_t horizon,
                               bool over_budget) const {
  const std::uint64_t age = over_budget || space_.full() ? 0 : kCopyAgeSegments;
  const std::uint64_t most = segment.size / (over_budget && !space_.full() ? 2 : 8);
  return HasEnded(segment) && segment.sequence + age <= horizon && live < most;
}

Result<Selection> Housekeeper::SelectPiece(std::uint64_t horizon, std::uint64_t writing) {
  SYNOD_ASSIGN_OR_RETURN(const Catalog::LiveBytes live, catalog_.Live());
  const bool over_budget = TotalBytes() > options_.budget_bytes;
  Selection selection{kPieceRecords, std::min<std::uint64_t>(kPieceBytes, options_.segment_bytes)};
  for (const Segment& segment : directory_.manifest().segments) {
    const auto bytes = live.find(segment.sequence);
    if (bytes == live.end()) continue;
    const bool damaged = segment.sequence < writing && !space_.full() &&
                         catalog_.damaged().contains(segment.sequence);
    if (!damaged && !WorthCopying(segment, bytes->second, horizon, over_budget)) continue;
    SYNOD_RETURN_IF_ERROR(catalog_.Select(segment.sequence, paused_, selection));
    if (selection.full()) break;
  }
  return selection;
}

// Damaged entries have to be repaired or trimmed first, which may never happen. So a group that has
// only those in a piece is passed over for a while, and the other groups get their turn.
Result<std::vector<Record>> Housekeeper::NextCopies(std::uint64_t horizon, std::uint64_t writing) {
  const Time now = environment_.clock.Now();
  std::erase_if(paused_, [&](const auto& share) { return now >= share.second; });
  const auto pause = [&](const IndexItem& item, Duration wait) {
    paused_[{item.place.start.segment, item.group}] = now + wait;
  };
  for (std::vector<Record> copies;;) {
    SYNOD_ASSIGN_OR_RETURN(const Selection selection, SelectPiece(horizon, writing));
    for (const IndexItem& item : selection.items) {
      Result<Record> record = catalog_.Read(item);
      if (record.ok()) {
        // Rare: a live record is copied forward, to free its segment.
        copies.push_back(std::move(record).value());
      } else if (record.status().code() != StatusCode::kCorruption) {
        environment_.reporter.Warning("cannot copy a segment forward: ", record.status());
        pause(item, kUnreadableRetry);
        return copies;
      } else if (environment_.on_damage) {
        environment_.on_damage(item.group, item.key, record.status());
      }
    }
    if (!copies.empty() || selection.items.empty()) return copies;
    for (const IndexItem& item : selection.items) pause(item, kDamagedRetry);
  }
}

// The oldest segments whose freeing would bring the log an eighth under its budget. A segment whose
// pins have been reported in vain stays in the list, but its bytes no longer count as freed.
Catalog::LiveBytes Housekeeper::SegmentsToUnpin(const Catalog::LiveBytes& live, Time now) {
  std::erase_if(asked_since_, [&](const auto& asked) { return !live.contains(asked.first); });
  Catalog::LiveBytes segments;
  std::uint64_t bytes = TotalBytes();
  if (bytes <= options_.budget_bytes && !space_.full()) return segments;
  const std::uint64_t goal = space_.full() ? 0 : options_.budget_bytes - options_.budget_bytes / 8;
  for (const Segment& segment : directory_.manifest().segments) {
    if (bytes <= goal || !HasEnded(segment)) break;
    if (const auto found = live.find(segment.sequence); found != live.end()) {
      segments.insert(*found);
      if (now - asked_since_.emplace(segment.sequence, now).first->second >= kPinPatience) continue;
    }
    bytes -= segment.size;
  }
  return segments;
}

Result<std::optional<LogUsage>> Housekeeper::NewUsage() {
  const Time now = environment_.clock.Now();
  usage_postponed_ = now < next_usage_;
  if (usage_postponed_) return std::nullopt;
  SYNOD_ASSIGN_OR_RETURN(const Catalog::LiveBytes live, catalog_.Live());
  Catalog::LiveBytes segments = SegmentsToUnpin(live, now);
  LogUsage usage{TotalBytes(), space_.full(), {}, space_.tight()};
  if (usage_ && segments == unpinning_) {
    usage.pins = usage_->pins;
  } else {
    std::vector<std::uint64_t> sequences;
    for (const auto& [sequence, bytes] : segments) sequences.push_back(sequence);
    SYNOD_ASSIGN_OR_RETURN(const auto pins, catalog_.Pins(sequences));
    for (const auto& [group, through] : pins) usage.pins.push_back({group, through});
    unpinning_ = std::move(segments);
  }
  if (usage_ == usage) return std::nullopt;
  // Finding the pins again costs in proportion to their number.
  next_usage_ = now + kUsageInterval * (1 + usage.pins.size() / 500);
  return usage_ = std::move(usage);
}

}  // namespace synod::storage
