#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/check.h"
#include "storage/segments/format.h"

namespace synod::storage {

// The entries and states of one segment that have yet to be turned into rows, by group. Adding one
// costs a few words, and each row is then edited once for all that concern it. Not thread-safe.
class StagedRecords {
 public:
  struct Entry {
    std::uint64_t instance;
    std::uint64_t offset;
    std::uint64_t size;
  };
  struct OfGroup {
    std::vector<Entry> entries;                 // In the order of the log.
    std::map<std::uint64_t, IndexItem> states;  // The last of each key.
  };

  bool empty() const { return groups_.empty(); }
  std::uint64_t segment() const { return segment_; }

  // `item` is no trim. Unless nothing is staged, it lies in segment(). True if nothing of its group
  // was staged.
  bool Add(const IndexItem& item) {
    SYNOD_CHECK(empty() || item.place.start.segment == segment_);
    segment_ = item.place.start.segment;
    const auto [group, is_new] = groups_.try_emplace(item.group.value());
    auto& [entries, states] = group->second;
    if (item.kind == RecordKind::kEntry) {
      entries.push_back({item.key, item.place.start.offset, item.place.size});
    } else {
      states.insert_or_assign(item.key, item);
    }
    return is_new;
  }

  std::optional<OfGroup> Take(GroupId group) {
    auto taken = groups_.extract(group.value());
    return taken ? std::optional(std::move(taken.mapped())) : std::nullopt;
  }

  std::vector<GroupId> SortedGroups() const {
    std::vector<GroupId> sorted;
    sorted.reserve(groups_.size());
    for (const auto& [group, records] : groups_) sorted.emplace_back(group);
    std::ranges::sort(sorted);
    return sorted;
  }

 private:
  std::uint64_t segment_ = 0;
  std::unordered_map<std::uint64_t, OfGroup> groups_;
};

}  // namespace synod::storage
