// The cluster's state as small JSON records, so that a commit carries only what has changed.
//
//   node/NODE   collection/NAME   shard/NAME/SHARD   replica/NAME/SHARD/core_nodeN
//   counter/NAME, the last N of a collection
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "web/json_machine.h"

namespace overseer {

using web::Json;
using web::Refusal;
using web::SharedJson;
using Records = std::map<std::string, SharedJson>;

struct Record {
  std::string key;
  SharedJson value;

  std::string name() const { return key.substr(key.rfind('/') + 1); }
};

// Those whose keys start with `parent` and a slash.
std::vector<Record> Under(const Records& records, const std::string& parent);

// The overseer's own copy, which runs ahead of the replicated one by its uncommitted changes.
class Draft {
 public:
  static constexpr std::size_t kMaxRecordBytes = std::size_t{64} << 10;
  static constexpr std::size_t kMaxChangedBytes = std::size_t{32} << 20;

  explicit Draft(Records records = {}, std::int64_t counter_floor = 0)
      : records_(std::move(records)), counter_floor_(counter_floor) {}

  // Advances the counter at `key`, to above the floor, and returns it.
  std::int64_t Count(const std::string& key);

  bool Has(const std::string& key) const { return records_.contains(key); }
  Json Get(const std::string& key) const;  // Refuses if it is missing.
  std::vector<Record> Under(const std::string& parent) const {
    return overseer::Under(records_, parent);
  }

  void Put(const std::string& key, Json value);
  // As a JSON merge patch, in which null removes a member. Refuses if the record is missing.
  void Patch(const std::string& key, const Json& patch);
  void Erase(const std::string& key) { Set(key, nullptr, 0); }

  std::size_t steps() const { return journal_.size(); }
  std::size_t changed_bytes() const { return journal_.empty() ? 0 : journal_.back().total_bytes; }
  void UndoTo(std::size_t steps);

  // The records that differ from the replicated ones. Null stands for one that is gone.
  Json Changes() const;
  void OnCommitted() { journal_.clear(); }

 private:
  struct Step {
    Record former;
    std::size_t total_bytes;
  };

  void Set(const std::string& key, SharedJson value, std::size_t bytes);

  Records records_;
  std::int64_t counter_floor_;
  std::vector<Step> journal_;
};

}  // namespace overseer
