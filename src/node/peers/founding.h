#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "node/datadir/identity.h"
#include "node/wire/envelope.h"

namespace synod {

// Settles which cluster this node belongs to. Either it founds one, once every founder has met
// every other, or it hears from one that exists. Until then it takes no part. The founders are node
// ids together with data directories, so a wiped one finds that it is no longer among them. Loop
// only.
class Founding {
 public:
  // Fills in `identity.roster` when the cluster is known. Without `founders` it only joins. A lone
  // founder listens until `alone_from`, in case it has been wiped and its cluster is calling.
  Founding(Identity& identity, const std::vector<NodeId>& founders, Time alone_from,
           Reporter reporter);

  bool founded() const { return cluster_ != 0; }

  // Takes note of the sender. True if what this node tells the others has changed.
  bool OnEnvelope(const Envelope& envelope);

  // Whether the sender is of this node's cluster.
  bool Recognizes(const Envelope& envelope) const {
    return founded() && envelope.cluster == cluster_;
  }

  void Describe(Heartbeat& heartbeat) const;

  // Logs, now and then, whom this node waits for or turns away. True if it has founded a cluster.
  bool Tick(Time now);
  Time next_tick() const { return !founded() && met_.size() == 1 ? alone_from_ : kNever; }

  // As in NodeView.
  std::string WhyIgnored(NodeId node) const;
  std::string WhyNotFounded() const;

 private:
  std::string Awaited() const;

  // Empty if the sender could be in one cluster with this node.
  std::string Objection(const Envelope& envelope, const Heartbeat& heartbeat) const;
  void Enter(const Roster& roster);

  Identity& identity_;
  const Reporter reporter_;
  const Time alone_from_;
  std::uint64_t cluster_;
  Roster met_;                        // The would-be founders. One not met yet has no directory.
  std::map<NodeId, Roster> reports_;  // What each other founder has met.
  std::map<NodeId, std::string> objections_;  // As last logged.
  std::set<NodeId> ignored_;  // The nodes whose latest heartbeat met with an objection.
  Time report_at_ = kNever;
};

}  // namespace synod
