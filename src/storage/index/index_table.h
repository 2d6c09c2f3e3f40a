// One kind of row of the index, with the changes to it that are not stored yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"
#include "storage/index_store.h"

namespace synod::storage {

// Big-endian, so that keys sort as their numbers do.
inline std::string RowKey(char tag, std::initializer_list<std::uint64_t> numbers = {}) {
  std::string key(1, tag);
  for (const std::uint64_t number : numbers) {
    const std::string_view bytes = RawBytes(number);
    key.append(bytes.rbegin(), bytes.rend());
  }
  return key;
}

inline Status Unusable(std::string_view why) {
  return Error(StatusCode::kCorruption, "the index ", why);
}

// Rows are named by two numbers. A Row has Encode, Decode and empty, and an empty one is the same
// as none. Not thread-safe.
template <typename Row>
class IndexTable {
 public:
  // Without a store, all the rows stay in memory.
  IndexTable(IndexStore* store, char tag) : store_(store), tag_(tag) {}

  Result<Row> Get(std::uint64_t major, std::uint64_t minor) const {
    const auto changed = changed_.find({major, minor});
    if (changed != changed_.end()) return changed->second ? *changed->second : Row();
    if (store_ == nullptr) return Row();
    SYNOD_ASSIGN_OR_RETURN(const auto bytes, store_->Get(RowKey(tag_, {major, minor})));
    return bytes ? Decode(*bytes) : Row();
  }

  // The row may be changed until it is erased or stored.
  Result<Row*> Edit(std::uint64_t major, std::uint64_t minor) {
    const auto changed = changed_.find({major, minor});
    if (changed != changed_.end() && changed->second) return changed->second.get();
    SYNOD_ASSIGN_OR_RETURN(Row row, Get(major, minor));
    return (changed_[{major, minor}] = std::make_unique<Row>(std::move(row))).get();
  }

  void Erase(std::uint64_t major, std::uint64_t minor) { changed_[{major, minor}] = nullptr; }

  // Calls `visit(minor, row)` for the rows from `first` through `last`, while it returns true. It
  // may change the row that it is given. The cost follows the rows that exist, not the range.
  template <typename Visit>
  Status ForEach(std::uint64_t major, std::uint64_t first, std::uint64_t last,
                 const Visit& visit) const {
    for (;;) {
      std::uint64_t reached = last;
      SYNOD_ASSIGN_OR_RETURN(const Rows rows, NextRows(major, first, reached));
      for (const auto& [minor, row] : rows) {
        if (row.empty()) continue;
        const Result<bool> more = visit(minor, row);
        if (!more.ok() || !more.value()) return more.status();
      }
      if (reached == last) return Status::Ok();
      first = reached + 1;
    }
  }

  void PutChanges(IndexStore::Batch& batch) const {
    for (const auto& [key, row] : changed_) {
      auto& bytes = batch[RowKey(tag_, {key.first, key.second})];
      if (row && !row->empty()) row->Encode(bytes.emplace());
    }
  }

  void ForgetChanges() { changed_.clear(); }

 private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;
  using Rows = std::map<std::uint64_t, Row>;

  static constexpr std::size_t kScanRows = 32;

  static Result<Row> Decode(std::string_view bytes) {
    Decoder in(bytes);
    Row row;
    row.Decode(in);
    if (!in.finished()) return Unusable("has a damaged row");
    return row;
  }

  // All the rows from `first` through `last`, which is lowered to keep them few.
  Result<Rows> NextRows(std::uint64_t major, std::uint64_t first, std::uint64_t& last) const {
    Rows rows;
    if (store_ != nullptr) {
      SYNOD_ASSIGN_OR_RETURN(const auto stored,
                             store_->Scan(RowKey(tag_, {major, first}),
                                          RowKey(tag_, {major, last}) + '\0', kScanRows));
      for (const auto& [key, bytes] : stored) {
        const std::string reversed(key.rbegin(), key.rend());
        SYNOD_ASSIGN_OR_RETURN(rows[Decoder(reversed).Fixed<std::uint64_t>()], Decode(bytes));
      }
      if (stored.size() == kScanRows) last = rows.rbegin()->first;
    }
    std::size_t taken = 0;
    for (auto changed = changed_.lower_bound({major, first});
         changed != changed_.end() && changed->first <= Key(major, last); ++changed) {
      rows[changed->first.second] = changed->second ? *changed->second : Row();
      if (++taken == kScanRows) last = changed->first.second;
    }
    rows.erase(rows.upper_bound(last), rows.end());
    return rows;
  }

  IndexStore* store_;
  char tag_;
  std::map<Key, std::unique_ptr<Row>> changed_;  // Null if erased.
};

}  // namespace synod::storage
