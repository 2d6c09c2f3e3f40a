#pragma once

#include <utility>

#include "group/env/group_counts.h"
#include "node/control/disk_monitor.h"
#include "node/control/local_directory.h"
#include "node/control/node_resources.h"
#include "node/control/peer_links.h"
#include "node/control/roster_keeper.h"
#include "node/control/snapshot_publisher.h"
#include "node/datadir/recovery.h"
#include "node/peers/quorum_index.h"

namespace synod {

// The parts of a node that are about the node as a whole and not about any group, and that are not
// thread-safe. They run in the rounds of the node's Loop, and know nothing else of it.
struct NodeControl {
  // Takes all that it needs of `recovery` but the groups. `post` runs a task in a round, from any
  // thread. The references must outlive it.
  NodeControl(NodeResources& node, Recovery& recovery, Log& log, Function<void(Task)> post)
      : directory(node, recovery, log, quorums, std::move(post)),
        roster(directory.identity(), recovery.roster),
        roster_keeper(node, roster, log),
        peers(node, directory, quorums, roster),
        disk(node.reporter, node.options.lease, PatienceFor(node.options)),
        status(peers.liveness(), directory.guard(), disk, counts, node.reporter, node.options.lease,
               node.runtime.clock.Now()) {}

  // What the groups report.
  GroupCounts counts;
  QuorumIndex quorums;

  LocalDirectory directory;
  RosterBook roster;
  RosterKeeper roster_keeper;
  PeerLinks peers;
  DiskMonitor disk;
  SnapshotPublisher status;
};

}  // namespace synod
