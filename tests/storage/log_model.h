// What a log must hold after some appends, as plain maps.
#pragma once

#include <algorithm>
#include <map>

#include "storage/log_harness.h"

namespace synod::test {

struct Model {
  struct Group {
    std::map<std::uint64_t, std::string> entries;
    std::map<std::uint64_t, std::string> states;
    std::uint64_t trim = 0;
    std::uint64_t last = 0;
  };

  void Apply(const std::vector<Record>& records) {
    for (const Record& record : records) {
      Group& group = groups[record.group];
      if (record.kind == RecordKind::kState) {
        group.states[record.key] = record.meta;
        continue;
      }
      if (record.kind == RecordKind::kEntry) group.entries[record.key] = record.value.view();
      if (record.kind == RecordKind::kTrim) group.trim = std::max(group.trim, record.key);
      group.entries.erase(group.entries.begin(), group.entries.upper_bound(group.trim));
      group.last = std::max(group.last, record.key);
    }
  }

  Strings From(GroupId group, std::uint64_t instance) {
    Strings values;
    for (auto& entries = groups[group].entries; entries.contains(instance); ++instance) {
      values.push_back(entries[instance]);
    }
    return values;
  }

  std::map<GroupId, Group> groups;
};

}  // namespace synod::test
