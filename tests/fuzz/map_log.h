// A log that is only a map, which hands any bytes to the parsers of a node's start.
#pragma once

#include <cstdlib>
#include <map>
#include <tuple>

#include "storage/log.h"

namespace synod::fuzz {

class MapLog final : public Log {
 public:
  Status Store(std::vector<Record> records) override {
    for (Record& record : records) {
      if (record.kind == RecordKind::kTrim) {
        trims_[record.group] = std::max(trims_[record.group], record.key);
      }
      records_[{record.kind, record.group, record.key}] = std::move(record);
    }
    return Status::Ok();
  }

  Result<std::optional<std::string>> LoadState(GroupId group, std::uint64_t key) override {
    const auto found = records_.find({RecordKind::kState, group, key});
    return found == records_.end() ? std::nullopt : std::optional(found->second.meta);
  }

  Result<std::uint64_t> LoadTrim(GroupId group) override { return trims_[group]; }

  // Ignores `max_bytes`.
  Result<std::vector<Record>> LoadEntries(const EntryRange& range) override {
    std::vector<Record> entries;
    if (records_.contains({RecordKind::kTrim, range.group, trims_[range.group]}) &&
        range.first <= trims_[range.group]) {
      return entries;
    }
    for (std::uint64_t key = range.first;; ++key) {
      const auto found = records_.find({RecordKind::kEntry, range.group, key});
      if (found != records_.end()) entries.push_back(found->second);
      if (found == records_.end() || key == range.last) return entries;
    }
  }

  // A start uses none of these.
  Ticket Append(std::vector<Record> /*records*/, bool /*sync*/) override { std::abort(); }
  void Read(const EntryRange& /*range*/, ReadDone /*done*/) override { std::abort(); }
  void Scrub(std::size_t /*bytes*/, Function<void(ScrubStep)> /*done*/) override { std::abort(); }
  void Tick() override { std::abort(); }
  void SetHeadroom(std::uint64_t /*bytes*/) override { std::abort(); }
  std::size_t backlog_bytes() const override { std::abort(); }
  Time busy_since() const override { std::abort(); }
  Status Close() override { std::abort(); }

 private:
  std::map<std::tuple<RecordKind, GroupId, std::uint64_t>, Record> records_;
  std::map<GroupId, std::uint64_t> trims_;
};

}  // namespace synod::fuzz
