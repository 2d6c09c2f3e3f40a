#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "group/env/cluster_identity.h"
#include "group/env/directory_alarm.h"
#include "node/control/node_resources.h"
#include "node/datadir/recovery.h"
#include "node/peers/directory_guard.h"
#include "node/peers/directory_keeper.h"
#include "node/peers/peer_memory.h"
#include "node/peers/progress_stamper.h"
#include "node/peers/quorum_index.h"

namespace synod {

// Who this node is: the identity in its data directory, the cluster that the directory belongs to,
// and whether the directory can be trusted. Loop only, unless a method says otherwise.
class LocalDirectory final : public DirectoryAlarm {
 public:
  // Takes what `recovery` says of the directory. `post` runs a task in a round, from any thread.
  LocalDirectory(NodeResources& node, Recovery& recovery, Log& log, const QuorumIndex& quorums,
                 Function<void(Task)> post);

  const Identity& identity() const { return identity_; }
  Identity& identity() { return identity_; }  // StoreIdentity must follow a change.
  const ClusterIdentity& cluster() const { return cluster_; }
  DirectoryGuard& guard() { return guard_; }
  const DirectoryGuard& guard() const { return guard_; }
  ProgressStamper& stamper() { return stamper_; }
  PeerMemory& memory() { return memory_; }

  // Any thread. Whether it knows of no other node, and so may have the only copy.
  bool alone() const { return alone_; }

  // Any thread.
  void ReportOldCopy(std::string why) override;
  void ReportFork(std::string why) override;

  // `done` runs at the end of the first round by which the node has founded or joined its cluster.
  void WhenFounded(Task done) { on_founded_ = std::move(done); }

  // A round calls the rest in this order.

  // True if a peer's start has become durable.
  bool OnSynced(Ticket synced) { return keeper_.OnSynced(synced); }

  // True if the node has given up the directory's votes, and goes on under a new directory id.
  bool Advance(const ClusterRoster& roster, Time now);

  // Refuses calls while the directory is known to be unfit. True if its standing has changed.
  bool PublishStanding();

  // Appends the identity to the log. True if it has just got its founders.
  bool StoreIdentity();

  // After the round's append. `voted` if that holds promises or votes.
  void StoreProgress(bool voted, Time now) { keeper_.Store(voted, now); }

  void EndRound();

  // Once the loop has halted.
  void Close() { keeper_.Close(); }

 private:
  void NoteCluster();

  NodeResources& node_;
  Log& log_;
  Function<void(Task)> post_;

  Identity identity_;
  ClusterIdentity cluster_;
  PeerMemory memory_;
  DirectoryGuard guard_;
  ProgressStamper stamper_;
  DirectoryKeeper keeper_;
  std::optional<DirectoryGuard::Standing> published_standing_;
  bool founded_;  // As of the last identity that was stored.
  std::atomic<bool> alone_;
  Task on_founded_;
};

}  // namespace synod
