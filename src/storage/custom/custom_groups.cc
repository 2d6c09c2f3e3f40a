#include "storage/custom/custom_groups.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "base/trim.h"

namespace synod::storage {
namespace {

constexpr std::size_t kMaxChores = 1024;
constexpr std::size_t kChoresInRotation = 64;
constexpr Duration kDemandPatience = std::chrono::seconds(5);
constexpr std::uint64_t kWholeLog = std::numeric_limits<std::uint64_t>::max();

}  // namespace

std::optional<std::uint64_t> CustomGroups::TrimOf(GroupId group) const {
  const MutexLock lock(mutex_);
  const auto found = groups_.find(group);
  return found == groups_.end() ? std::nullopt : std::optional(found->second.trim);
}

std::optional<GroupId> CustomGroups::FirstFrom(GroupId group) const {
  const MutexLock lock(mutex_);
  const auto found = groups_.lower_bound(group);
  return found == groups_.end() ? std::nullopt : std::optional(found->first);
}

void CustomGroups::Add(GroupId group, std::uint64_t trim) {
  const MutexLock lock(mutex_);
  MarkChanged(group, groups_[group] = {.trim = trim});
}

void CustomGroups::MarkChanged(GroupId id, Group& group) {
  if (!std::exchange(group.changed, true)) changed_.push_back(id);
}

void CustomGroups::DropTrimmed(std::vector<Record>& records) const {
  std::map<GroupId, std::uint64_t> new_trims;
  std::size_t kept = 0;
  for (Record& record : records) {
    if (record.kind != RecordKind::kState) {
      const auto newer = new_trims.find(record.group);
      const std::uint64_t trim =
          newer != new_trims.end() ? newer->second : TrimOf(record.group).value_or(0);
      if (record.key <= trim) continue;
      if (record.kind == RecordKind::kTrim) new_trims[record.group] = record.key;
    }
    std::swap(records[kept++], record);
  }
  records.resize(kept);
}

void CustomGroups::OnWritten(std::span<const Record> records) {
  const MutexLock lock(mutex_);
  for (const Record& record : records) {
    if (record.kind == RecordKind::kState) continue;
    Group& group = groups_[record.group];
    std::uint64_t& mark = record.kind == RecordKind::kTrim ? group.trim : group.last;
    mark = std::max(mark, record.key);
    MarkChanged(record.group, group);
  }
}

std::vector<CustomGroups::Chore> CustomGroups::TakeChores() {
  const MutexLock lock(mutex_);
  auto next = groups_.lower_bound(next_in_rotation_);
  for (std::size_t i = 0; i < kChoresInRotation && next != groups_.end(); ++i, ++next) {
    MarkChanged(next->first, next->second);
  }
  next_in_rotation_ = next == groups_.end() ? GroupId{} : next->first;
  std::vector<Chore> chores;
  for (; !changed_.empty() && chores.size() < kMaxChores; changed_.pop_front()) {
    Group& group = groups_.at(changed_.front());
    group.changed = false;
    chores.push_back({changed_.front(), group.removed, group.trim});
  }
  return chores;
}

void CustomGroups::OnDone(const Chore& chore, std::uint64_t bytes) {
  const MutexLock lock(mutex_);
  Group& group = groups_.at(chore.group);
  group.removed = chore.trim;
  bytes_ += bytes - std::exchange(group.bytes, bytes);
  if (chore.trim == kFinalTrim && bytes == 0 && !group.changed) groups_.erase(chore.group);
}

bool CustomGroups::has_changes() const {
  const MutexLock lock(mutex_);
  return !changed_.empty();
}

// A group that has been idle since the start is asked for all that it has.
CustomGroups::Demand CustomGroups::DemandOn(GroupId id, Time now) const {
  const Group& group = groups_.at(id);
  const std::uint64_t through = group.last == 0 ? kWholeLog : group.last;
  const auto earlier = demands_.find(id);
  if (earlier == demands_.end() || earlier->second.through <= group.trim) return {through, now};
  return {std::min(earlier->second.through, through), earlier->second.since};
}

// Over its budget, the largest groups whose trimming would bring the log an eighth under it are its
// pins. A group that has been asked in vain stays a pin, but its bytes no longer count as freed.
LogUsage CustomGroups::Usage(std::uint64_t budget_bytes, bool disk_full, Time now) {
  const MutexLock lock(mutex_);
  LogUsage usage{bytes_, disk_full, {}};
  std::vector<std::pair<std::uint64_t, GroupId>> largest;
  if (bytes_ > budget_bytes || disk_full) {
    for (const auto& [id, group] : groups_) {
      if (group.bytes != 0) largest.emplace_back(group.bytes, id);
    }
    std::ranges::sort(largest, std::greater());
  }
  const std::uint64_t goal = disk_full ? 0 : budget_bytes - budget_bytes / 8;
  std::uint64_t left = bytes_;
  std::map<GroupId, Demand> demands;
  for (const auto& [bytes, id] : largest) {
    if (left <= goal) break;
    const Demand& demand = demands[id] = DemandOn(id, now);
    if (now - demand.since < kDemandPatience) left -= bytes;
  }
  demands_ = std::move(demands);
  for (const auto& [id, demand] : demands_) usage.pins.push_back({id, demand.through});
  return usage;
}

}  // namespace synod::storage
