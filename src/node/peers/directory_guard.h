#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "node/datadir/cluster_roster.h"
#include "node/datadir/lineage.h"
#include "node/peers/quorum_index.h"
#include "node/wire/envelope.h"
#include "synod/options.h"

namespace synod {

// Decides whether the node may take part with its data directory, and when it gives up a directory
// that has forgotten votes. Loop only.
class DirectoryGuard {
 public:
  // | From         | To           | When                                                      |
  // | kUnconfirmed | kTrusted     | The peers that could know better have had their say.      |
  // | those two    | kOldCopy     | A peer has seen the directory go further.                 |
  // | any          | kForked      | It has met another history. Only an operator undoes that. |
  // | kOldCopy     | kTrusted     | The peers suffice, and it has taken a new id.             |
  // | kUnreadable  | kTrusted     | The peers suffice, and the log has been set aside.        |
  enum class Standing : std::uint8_t { kUnconfirmed, kTrusted, kOldCopy, kUnreadable, kForked };

  // The references must outlive it.
  DirectoryGuard(FoundDirectory found, const Identity& identity, const Options& options,
                 const QuorumIndex& quorums, Reporter reporter, Time now);

  Standing standing() const { return standing_; }
  bool trusted() const { return standing_ == Standing::kTrusted; }
  bool may_answer() const { return trusted() || standing_ == Standing::kUnconfirmed; }
  std::int64_t founded_at() const { return founded_at_; }
  Status Describe() const;  // As NodeStatus::directory.

  Lineage& lineage() { return lineage_; }  // For the ProgressStamper.

  // Before anything else looks at an envelope.
  void Inspect(const Envelope& envelope, Time now);
  void Refresh(Time now);

  // Whether the directory has forgotten votes, and live peers show that they can do without them.
  bool MayGiveUp(const ClusterRoster& roster, Time now) const;
  void OnRenewed();  // The identity has a new directory id.
  void OnSetAside();

  void OnFounded(std::chrono::system_clock::time_point now);  // With this directory.
  void MarkOldCopy(const std::string& why);
  void MarkForked(const std::string& why);
  void Trust();  // As PNode::TrustDirectory.

  // A lineage that has to be stored and synced, if there is one.
  std::optional<Record> TakeChange();

 private:
  struct Peer {
    DirectoryId directory{};
    bool answered = false;  // It has told this start what it remembers.
    Need need = Need::kNoGroups;
    Time heard_until{};
    std::vector<NodeId> reaches{};
  };

  void InspectOtherCluster(const Envelope& envelope, const Heartbeat& heartbeat);
  bool HasAnswered(NodeId node) const;
  bool AnySays(Need need, Time now) const;
  bool CopyIsConfirmed(Time now) const;
  void Enter(Standing standing);

  Lineage lineage_;
  const std::uint64_t fingerprint_;
  const Status unreadable_;
  const Identity& identity_;
  const Options& options_;
  const QuorumIndex& quorums_;
  const Reporter reporter_;
  const Duration lease_;
  const Time started_;

  Standing standing_ = Standing::kUnconfirmed;
  std::map<NodeId, Peer> peers_;
  std::optional<Time> quiet_since_;  // Since when the node has taken no part, as of a Refresh.
  std::uint64_t cluster_ = 0;
  std::int64_t founded_at_;
  bool warned_ = false;   // That a copied directory is still unconfirmed.
  bool changed_ = false;  // The lineage has to be stored.
};

}  // namespace synod
