// Which values of a group were chosen, as far as its surviving replicas prove it.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "node/backup/survivors.h"

namespace synod::offline {

// What one survivor holds of one group.
struct Holding {
  Survivor* survivor;
  const GroupSurvey* group;

  const std::string& directory() const { return survivor->log.directory(); }
};

// A value, and where it can be read.
struct Pick {
  Survivor* survivor;
  const EntryPlace* entry;
};

// The undamaged entries at `instance`: first those held as chosen, then votes by falling ballot.
std::vector<Pick> CandidatesAt(const std::vector<Holding>& holdings, InstanceId instance);

// Every chosen mark, and every apply state of a checkpoint, gives the running checksum at one
// instance. The values between two such marks are verified if they lead from the one checksum to
// the other, whoever holds them, and be it only as votes.
class ChosenChain {
 public:
  // Fails with Corruption if two survivors hold different values as chosen.
  static Result<ChosenChain> Build(GroupId group, const std::vector<Holding>& holdings);

  // The last mark to which verified values lead from the mark at `from`.
  Mark Reach(InstanceId from) const;

  // The values after the mark at `from`, through Reach.
  std::vector<Pick> ValuesAfter(InstanceId from) const;

  // Whether all the values from the mark at `from` to the next are there, and one is wrong.
  bool Misleads(InstanceId from) const { return misleading_.contains(from); }

 private:
  struct Anchor {
    Mark mark;
    const Holding* holding;
  };

  ChosenChain(GroupId group, const std::vector<Holding>& holdings)
      : group_(group), holdings_(&holdings) {}

  Status AddMarks(const Holding& holding);
  void Link(const Mark& from, const Mark& to);
  Status CompareMarks(const Holding& holding) const;
  Status CompareValues(const Holding& one, const Holding& other) const;
  Status Conflict(const Holding& one, const Holding& other, InstanceId instance) const;

  GroupId group_;
  const std::vector<Holding>* holdings_;
  std::map<InstanceId, Anchor> anchors_;
  std::map<InstanceId, std::vector<Pick>> links_;  // From a mark to the next.
  std::set<InstanceId> misleading_;
};

}  // namespace synod::offline
