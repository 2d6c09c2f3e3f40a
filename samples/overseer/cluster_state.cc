#include "overseer/cluster_state.h"

#include <algorithm>

namespace overseer {

std::vector<Record> Under(const Records& records, const std::string& parent) {
  const std::string prefix = parent + '/';
  std::vector<Record> found;
  for (auto record = records.lower_bound(prefix);
       record != records.end() && record->first.starts_with(prefix); ++record) {
    found.push_back({record->first, record->second});
  }
  return found;
}

Json Draft::Get(const std::string& key) const {
  if (const auto found = records_.find(key); found != records_.end()) return *found->second;
  const std::size_t slash = key.find('/');
  throw Refusal("there is no " + key.substr(0, slash) + ' ' + key.substr(slash + 1));
}

std::int64_t Draft::Count(const std::string& key) {
  const std::int64_t number = std::max(Get(key).get<std::int64_t>(), counter_floor_) + 1;
  Put(key, number);
  return number;
}

void Draft::Put(const std::string& key, Json value) {
  const std::size_t bytes = value.dump().size();
  if (bytes > kMaxRecordBytes) throw Refusal(key + " would be larger than 64 KiB");
  if (changed_bytes() > kMaxChangedBytes) throw Refusal("its changes are too large for one value");
  Set(key, std::make_shared<Json>(std::move(value)), bytes);
}

void Draft::Patch(const std::string& key, const Json& patch) {
  Json record = Get(key);
  record.merge_patch(patch);
  Put(key, std::move(record));
}

void Draft::UndoTo(std::size_t steps) {
  for (; journal_.size() > steps; journal_.pop_back()) {
    const Record& former = journal_.back().former;
    records_.erase(former.key);
    if (former.value) records_.emplace(former.key, former.value);
  }
}

Json Draft::Changes() const {
  Json changes = Json::object();
  for (const Step& step : journal_) {
    const std::string& key = step.former.key;
    if (!changes.contains(key)) changes[key] = Has(key) ? Get(key) : Json();
  }
  return changes;
}

void Draft::Set(const std::string& key, SharedJson value, std::size_t bytes) {
  SharedJson& place = records_[key];
  journal_.push_back({{key, place}, changed_bytes() + key.size() + bytes});
  place = std::move(value);
  if (!place) records_.erase(key);
}

}  // namespace overseer
