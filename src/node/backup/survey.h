// What counts of a data directory's records: the node's identity and each group's state.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "group/checkpoint/stored_checkpoint.h"
#include "group/format/state_records.h"
#include "node/backup/log_scanner.h"
#include "node/backup/stored_log.h"
#include "node/datadir/group_records.h"
#include "node/datadir/identity.h"

namespace synod::offline {

struct EntryPlace {
  InstanceId instance = 0;
  std::uint64_t digest = 0;  // Of its value.
  storage::Place place;
  Ballot ballot;
  std::uint64_t changes_to = 0;  // If it is a change of members, the version that this makes.
};

struct GroupSurvey {
  Membership membership;
  Ballot promised;
  Mark mark;
  Mark base;  // Of the last checkpoint from a peer, which is stored before `mark` moves.
  StoredCheckpoint stored;
  StateRecord state;
  Departure departure;
  std::deque<EntryPlace> entries;  // The live entries that can be read, in order.
  std::set<InstanceId> lost;       // The live entries that only a summary tells of.

  const EntryPlace* Find(InstanceId instance) const;  // Null if it is not in `entries`.

  InstanceId checkpoint_instance() const;
  InstanceId chosen() const;
  InstanceId accepted() const;

  // The library's state where the log begins. Null if the checkpoint does not give it.
  std::optional<ApplyState> FirstApplyState() const;
};

struct Survey {
  std::optional<Identity> identity;
  std::map<GroupId, GroupSurvey> groups;
  std::vector<Finding> findings;
  std::uint64_t records = 0;  // Live or not.

  std::size_t damage_count() const;
};

// Reads the whole log, and the manifests of the checkpoints. With `only`, keeps no other group.
Result<Survey> TakeSurvey(const StoredLog& log, std::optional<GroupId> only,
                          const ScanProgress& progress);

}  // namespace synod::offline
