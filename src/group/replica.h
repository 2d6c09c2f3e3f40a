#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "group/batch.h"
#include "group/committer.h"
#include "group/read_queue.h"
#include "synod/state_machine.h"

namespace synod {

using StateMachines = std::map<Smid, std::unique_ptr<StateMachine>>;

// The library's own part of a group's replicated state.
struct Ledger {
  // How far the proposals of one node have got.
  struct Session {
    std::uint64_t start_count = 0;
    std::uint64_t consumed = 0;
  };

  Term term;
  Ballot term_ballot;
  WallTime time;
  std::map<NodeId, Session> sessions;
};

// A group's replicated state, and the deterministic rules that turn chosen values into commands.
// One thread at a time.
class Replica {
 public:
  struct Fault {
    Status status;
    bool fatal;  // If not, nothing has changed and the step may be tried again.
  };

  Replica(GroupId group, const ProtocolSettings& settings, StateMachines machines,
          Committer& committer);

  // Any thread.
  bool Has(Smid smid) const { return machines_.contains(smid); }

  const Ledger& ledger() const { return ledger_; }
  Position executed() const { return executed_; }
  bool between_instances() const { return next_ == steps_.size(); }

  // Starts on the next instance. Only between instances.
  std::optional<Fault> Open(const Value& value);

  // Consumes one proposal. If this start of this node made it, adds its outcome to `outcomes`.
  std::optional<Fault> Step(std::vector<Committer::Outcome>& outcomes);

  Result<std::string> Answer(PendingRead& read);

 private:
  struct Proposal {
    NodeId origin;
    std::uint64_t start_count;
    std::uint64_t sequence;
    std::uint64_t floor;
    Entry entry;
  };

  std::optional<Fault> Consume(const Proposal& proposal, std::vector<Committer::Outcome>& outcomes);
  Fault Unreadable() const;

  const GroupId group_;
  const ProtocolSettings& settings_;
  const StateMachines machines_;
  Committer& committer_;

  Ledger ledger_;
  Position executed_ = EndOf(0);
  InstanceId instance_ = 0;
  Bytes value_;  // Keeps steps_ valid.
  std::vector<Proposal> steps_;
  std::size_t next_ = 0;
};

}  // namespace synod
