#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "node/envelope.h"
#include "node/identity.h"

namespace synod {

// Settles who the members are: each a node id together with its data directory. Until every
// founder has met every other, nobody votes. Afterwards a node that comes back with another
// directory is a stranger, since it has forgotten its promises. Loop only.
class Founding {
 public:
  // Fills in `identity.roster` when the cluster is founded.
  Founding(Identity& identity, const std::vector<NodeId>& members, Reporter reporter);

  bool founded() const { return !identity_.roster.empty(); }

  // Takes note of the sender. True if what this node tells the others has changed.
  bool OnEnvelope(const Envelope& envelope);

  // Whether the sender is a member, and this node is too.
  bool Recognizes(const Envelope& envelope) const;

  void Describe(Heartbeat& heartbeat) const;

  // Logs, now and then, whom this node waits for or turns away.
  void Tick(Time now);

 private:
  // Empty if the sender could found a cluster with this node, or already has.
  std::string Objection(const Envelope& envelope, const Heartbeat& heartbeat) const;

  Identity& identity_;
  const Reporter reporter_;
  Roster met_;
  std::map<NodeId, Roster> reports_;  // What each other founder has met.
  std::map<NodeId, std::string> objections_;
  Time report_at_ = kNever;
};

}  // namespace synod
