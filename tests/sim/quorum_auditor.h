#pragma once

#include <map>
#include <set>
#include <utility>

#include "node/wire/envelope.h"
#include "sim/checker.h"

namespace synod::sim {

// Reads the frames, and demands that a master has had the answers that it acts on. A master that
// counts an answer to another ballot seldom loses a value at once, so the history alone would not
// show it. A node's answers to itself are not on the wire, so it is given the benefit of its own
// vote.
class QuorumAuditor {
 public:
  explicit QuorumAuditor(Checker& checker) : checker_(checker) {}

  // True if `from` has begun to prepare or to lead with a new ballot.
  bool OnFrame(NodeId from, const Bytes& frame);

 private:
  struct Reign {
    bool prepared = false;
    bool led = false;
    InstanceId mark = 0;
    std::set<NodeId> promised;
    std::map<NodeId, InstanceId> accepted;
  };

  bool OnMessage(NodeId from, GroupId group, const Message& message);
  bool OnLeading(GroupId group, const Ballot& ballot, InstanceId mark);

  Checker& checker_;
  std::map<std::pair<GroupId, Ballot>, Reign> reigns_;
};

}  // namespace synod::sim
