#include "node/control/peer_links.h"

#include <algorithm>
#include <cstddef>

namespace synod {
namespace {

constexpr std::size_t kPeerBacklogBytes = std::size_t{8} << 20;

Software SoftwareOf(const Options& options) {
  Software software{kRelease, options.application_version};
  for (const StateMachineEntry& entry : options.state_machines) {
    software.smids.push_back(entry.smid);
  }
  std::ranges::sort(software.smids);
  return software;
}

}  // namespace

PeerLinks::PeerLinks(NodeResources& node, LocalDirectory& directory, const QuorumIndex& quorums,
                     RosterBook& roster)
    : self_(directory.identity().node),
      disk_(node.disk),
      quorums_(quorums),
      grants_(self_),
      software_(self_, SoftwareOf(node.options), directory.identity().software),
      sender_(node.runtime.transport, node.runtime.sender, node.runtime.tuning.inline_send_bytes,
              QueueBytesFor(node.options)),
      frames_(sender_, directory.identity(), directory.memory(), software_),
      clocks_(self_, node.runtime.clock, PatienceFor(node.options)),
      liveness_(directory.identity(), node.options, node.runtime.clock.Now(),
                {node.runtime.transport, frames_, grants_, quorums, node.events, directory.guard(),
                 directory.stamper(), directory.memory(), software_, clocks_, node.runtime.clock,
                 roster, node.history},
                node.reporter),
      priority_(node.options.master_priority) {}

void PeerLinks::HandOverAll(Task done) {
  leaving_ = true;
  on_handed_over_ = std::move(done);
}

bool PeerLinks::Refresh(Time now) {
  liveness_.SetPriority(leaving_ ? 0 : priority());
  const bool changed = liveness_.Refresh(now);
  disk_.SetStandsAside(liveness_.StandsAside());
  if (std::vector<NodeId> full = liveness_.BlockingFullPeers(); full != full_peers_) {
    disk_.SetFullPeers(full_peers_ = std::move(full));
  }
  return changed;
}

bool PeerLinks::SomeMajorityKeepsUp() const {
  return quorums_.SomeMajority([&](NodeId voter, DirectoryId) {
    return voter == self_ || frames_.Backlog(voter) < kPeerBacklogBytes;
  });
}

Time PeerLinks::SendHeartbeats(const GroupCounts& counts, Time now) {
  liveness_.SetGroups(counts);
  return liveness_.SendHeartbeats(now);
}

void PeerLinks::EndRound(const GroupCounts& counts) {
  if (on_handed_over_ && counts.led == 0) std::exchange(on_handed_over_, nullptr)();
}

void PeerLinks::SayGoodbye(Time now) {
  sender_.Halt();
  liveness_.SayGoodbye(now);
  frames_.Flush();
}

}  // namespace synod
