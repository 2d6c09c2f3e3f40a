// What counts of a data directory's records: the node's identity and each group's state.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ctl/stored_log.h"
#include "group/checkpointer.h"
#include "node/identity.h"

namespace synod::ctl {

struct EntryPlace {
  InstanceId instance = 0;
  std::uint64_t digest = 0;  // Of its value.
  storage::Place place;
};

struct GroupSurvey {
  Membership membership;
  Ballot promised;
  Mark mark;
  StoredCheckpoint stored;
  std::deque<EntryPlace> entries;  // The live ones, in order.

  InstanceId checkpoint_instance() const;
  InstanceId chosen() const;
  InstanceId accepted() const;

  // The library's state where the log begins. Null if the checkpoint does not give it.
  std::optional<Ledger> FirstLedger() const;
};

struct Survey {
  std::optional<Identity> identity;
  std::map<GroupId, GroupSurvey> groups;
  std::vector<Finding> findings;
  std::uint64_t records = 0;  // Live or not.

  std::size_t damage_count() const;
};

// Reads the whole log, and the manifests of the checkpoints. With `only`, keeps no other group.
Survey TakeSurvey(StoredLog& log, std::optional<GroupId> only, Console& console);

}  // namespace synod::ctl
