#include "storage/shared/append_queue.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <tuple>

#include "base/check.h"

namespace synod::storage {
namespace {

// A group has one trim, whatever its key.
auto NameOf(const auto& record) {
  return std::tuple(record.group, record.kind, record.kind == RecordKind::kTrim ? 0 : record.key);
}

}  // namespace

void AppendQueue::Append(std::vector<Record> records, std::size_t bytes) {
  if (pending_.records.empty()) {
    pending_.records = std::move(records);
  } else {
    std::ranges::move(records, std::back_inserter(pending_.records));
  }
  pending_.appended_bytes += bytes;
}

void AppendQueue::AppendCopies(std::vector<Record> copies) {
  SYNOD_CHECK(!copies_unsynced());
  std::set<std::tuple<GroupId, RecordKind, std::uint64_t>> current;
  for (const Record& copy : copies) current.insert(NameOf(copy));
  for (const IndexItem& item : unindexed_.items) current.erase(NameOf(item));
  for (const Record& record : writing_.records) current.erase(NameOf(record));
  for (const Record& record : pending_.records) current.erase(NameOf(record));
  for (Record& copy : copies) {
    if (!current.contains(NameOf(copy))) continue;
    pending_.records.push_back(std::move(copy));
    pending_.copies = true;
  }
}

bool AppendQueue::Affects(const EntryRange& range) const {
  const auto affects = [&](const Record& record) {
    if (record.group != range.group || record.key < range.first) return false;
    return record.kind == RecordKind::kTrim ||
           (record.kind == RecordKind::kEntry && record.key <= range.last);
  };
  return std::ranges::any_of(writing_.records, affects) ||
         std::ranges::any_of(pending_.records, affects);
}

const std::vector<Record>& AppendQueue::BeginWrite() {
  if (writing_.records.empty()) {
    std::swap(writing_, pending_);
    return writing_.records;
  }
  std::ranges::move(pending_.records, std::back_inserter(writing_.records));
  writing_.appended_bytes += pending_.appended_bytes;
  writing_.copies |= pending_.copies;
  pending_ = {};
  return writing_.records;
}

AppendQueue::Batch AppendQueue::EndWrite(Written write) {
  SYNOD_CHECK(write.items.size() == writing_.records.size());
  if (!write.items.empty()) {
    std::ranges::move(write.items, std::back_inserter(unindexed_.items));
    unindexed_.last_write = write.last_write;
    unindexed_.bytes += write.bytes;
  }
  return std::exchange(writing_, {});
}

}  // namespace synod::storage
