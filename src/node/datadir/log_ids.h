#pragma once

#include <unordered_map>

#include "base/published.h"
#include "group/format/state_records.h"
#include "synod/types.h"

namespace synod {

// The id under which the log holds each group's entries and trims. At first that is the group's
// own. A trim is for good, so a group that leaves this node gets a new one for when it returns. Its
// state records keep the group's id. The loop writes it, and any thread reads it.
class LogIds {
 public:
  void Set(GroupId group, GroupId log) {
    maps_.Update([&](Maps& maps) {
      maps.groups.erase(Look(maps.logs, group));
      maps.logs[group] = log;
      maps.groups[log] = group;
    });
  }

  GroupId LogOf(GroupId group) const {
    return maps_.Read([&](const Maps& maps) { return Look(maps.logs, group); });
  }

  // An id of no group if `log` is one that its group has left behind.
  GroupId GroupOf(GroupId log) const {
    return maps_.Read([&](const Maps& maps) {
      return maps.logs.contains(log) ? kFirstLaterLog : Look(maps.groups, log);
    });
  }

  // Loop only.
  bool empty() const { return maps_.own().logs.empty(); }
  GroupId OwnLogOf(GroupId group) const { return Look(maps_.own().logs, group); }

 private:
  using Map = std::unordered_map<GroupId, GroupId>;
  struct Maps {
    Map logs;
    Map groups;
  };

  static GroupId Look(const Map& map, GroupId id) {
    const auto found = map.find(id);
    return found == map.end() ? id : found->second;
  }

  Published<Maps> maps_;
};

}  // namespace synod
