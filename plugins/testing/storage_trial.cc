#include "storage_trial.h"

#include <algorithm>
#include <cstring>

namespace synod::testing {

std::string StorageTrial::Noise(std::size_t size) {
  // A stretch that is longer than a compressor's blocks may repeat.
  constexpr std::size_t kPeriod = (std::size_t{1} << 20) + 7;
  std::string bytes(std::min(size, kPeriod), '\0');
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint64_t)) {
    const std::uint64_t word = random_();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, bytes.size() - at));
  }
  bytes.reserve(size);
  while (bytes.size() < size) bytes.append(bytes, 0, size - bytes.size());
  return bytes;
}

void StorageTrial::Open() {
  storage_ = Must("the factory", factory_(place_));
  if (!storage_) Fail("the factory gave null");
  place_.is_new = false;
  for (const LogRange& range : trims_) Must("a repeated Trim", storage_->Trim(range));
}

void StorageTrial::Reopen() {
  Write({State(kLastKey, kLastKey - 1, Noise(8))});
  Close();
  Open();
}

void StorageTrial::Erase() {
  Close();
  if (options_.erase) options_.erase(place_);
}

void StorageTrial::Write(const std::vector<LogRecord>& records, bool sync) {
  Must("Write", storage_->Write(records, {.sync = sync}));
  Assume(records);
}

void StorageTrial::Assume(const std::vector<LogRecord>& records) {
  for (const LogRecord& record : records) {
    model_[{record.kind, record.group, record.key}] = record.value;
  }
}

void StorageTrial::Trim(std::uint64_t group, std::uint64_t first, std::uint64_t last) {
  const LogRange& range = trims_.emplace_back(LogRange{GroupId{group}, first, last});
  Must("Trim", storage_->Trim(range));
  const auto begin = model_.lower_bound({LogRecord::Kind::kEntry, range.group, first});
  const auto end = model_.upper_bound({LogRecord::Kind::kEntry, range.group, last});
  std::vector<std::uint64_t> gone;
  for (auto row = begin; row != end; ++row) gone.push_back(std::get<2>(row->first));
  model_.erase(begin, end);
  for (const std::uint64_t instance : gone) ExpectEntries(group, instance, instance);
}

const Bytes* StorageTrial::Find(const Name& name) const {
  const auto found = model_.find(name);
  return found == model_.end() ? nullptr : &found->second;
}

void StorageTrial::ExpectEntries(std::uint64_t group, std::uint64_t first, std::uint64_t last,
                                 std::size_t max_bytes) {
  const auto modelled = [&](std::uint64_t instance) {
    return Find({LogRecord::Kind::kEntry, GroupId{group}, instance});
  };
  for (std::uint64_t next = first;;) {
    const LogRange range{GroupId{group}, next, last};
    const auto fail = [&](const auto&... why) {
      Fail("ReadEntries of group ", group, " from ", range.first, " through ", last, why...);
    };
    const std::vector<Bytes> page = Must("ReadEntries", storage_->ReadEntries(range, {max_bytes}));
    if (page.empty() && modelled(next) != nullptr) fail(" found nothing, but the first is there");
    std::size_t bytes = 0;
    bool ended = page.empty();
    for (const Bytes& value : page) {
      if (ended) fail(" went past the last");
      if (bytes >= max_bytes) fail(" went past max_bytes, ", max_bytes);
      const Bytes* expected = modelled(next);
      if (expected == nullptr) fail(" gave a value for ", next, ", which is missing or trimmed");
      if (value.view() != expected->view()) {
        fail(" gave the wrong value for ", next, ": ", Contrast(value.view(), expected->view()));
      }
      bytes += value.size();
      ended = next++ == last;
    }
    if (ended) return;
  }
}

void StorageTrial::ExpectState(std::uint64_t group, std::uint64_t key) {
  const std::optional<Bytes> value = Must("ReadState", storage_->ReadState(GroupId{group}, key));
  const Bytes* expected = Find({LogRecord::Kind::kState, GroupId{group}, key});
  const auto fail = [&](const auto&... why) {
    Fail("ReadState of key ", key, " in group ", group, why...);
  };
  if (value && expected == nullptr) fail(" found a state that was never written");
  if (!value && expected != nullptr) fail(" found nothing, but it is there");
  if (value && expected != nullptr && value->view() != expected->view()) {
    fail(" gave the wrong value: ", Contrast(value->view(), expected->view()));
  }
}

void StorageTrial::ExpectAll() {
  for (const auto& [name, value] : model_) {
    const auto& [kind, group, key] = name;
    if (kind == LogRecord::Kind::kState) {
      ExpectState(group.value(), key);
    } else if (Find({kind, group, key - 1}) == nullptr) {
      ExpectEntries(group.value(), key);
    }
  }
}

}  // namespace synod::testing
