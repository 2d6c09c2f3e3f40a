#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "group/env/group_counts.h"
#include "group/env/lease_grants.h"
#include "group/env/node_view.h"
#include "group/env/peer_clocks.h"
#include "node/peers/address_book.h"
#include "node/peers/directory_guard.h"
#include "node/peers/failure_detector.h"
#include "node/peers/founding.h"
#include "node/peers/frame_batcher.h"
#include "node/peers/heartbeat_timer.h"
#include "node/peers/held_votes.h"
#include "node/peers/leases.h"
#include "node/peers/own_health.h"
#include "node/peers/peer_discovery.h"
#include "node/peers/peer_health.h"
#include "node/peers/peer_memory.h"
#include "node/peers/peer_starts.h"
#include "node/peers/progress_stamper.h"
#include "node/peers/quorum_health.h"
#include "node/peers/quorum_index.h"
#include "node/peers/release_log.h"
#include "node/peers/roster_book.h"
#include "node/peers/router.h"
#include "node/peers/seat_check.h"
#include "node/peers/twin_detector.h"
#include "node/status/event_hub.h"
#include "node/status/history.h"
#include "node/status/node_status_snapshot.h"

namespace synod {

// Exchanges heartbeats with each peer, and shows the groups what they have brought. All groups
// share the heartbeats, so an idle group costs nothing. The state is in the parts listed at the
// end: this class hands each part its share of a heartbeat or reply, in the right order. Loop only.
class Liveness final : public NodeView {
 public:
  // All of these outlive it.
  struct Surroundings {
    Transport& transport;
    FrameBatcher& post;
    LeaseGrants& grants;
    const QuorumIndex& quorums;
    EventHub& events;
    const DirectoryGuard& guard;
    ProgressStamper& stamper;
    PeerMemory& memory;
    SoftwareTable& software;
    PeerClocks& clocks;
    const Clock& clock;
    RosterBook& roster;
    History& history;
  };

  // Changes `identity` now and then, which TakeIdentityChange reports.
  Liveness(Identity& identity, const Options& options, Time now, const Surroundings& around,
           const Reporter& reporter);

  bool IsUp(NodeId node) const override { return IsSelf(node) ? own_.up() : detector_.IsUp(node); }
  bool IsSteady(NodeId node) const override { return detector_.IsSteady(node); }
  bool IsSlow(NodeId node) const override {
    return IsSelf(node) ? own_.disk_slow() : health_.Of(node).disk_slow;
  }
  std::uint32_t Priority(NodeId node) const override {
    return IsSelf(node) ? own_.priority() : health_.Of(node).priority;
  }
  bool MayReadmit(NodeId node) const override {
    return own_.auto_readmit() && health_.Of(node).auto_readmit;
  }
  DirectoryId DirectoryOf(NodeId node) const override {
    return IsSelf(node) ? identity_.directory : starts_.DirectoryOf(node);
  }
  StartId StartOf(NodeId node) const override;
  bool Supports(const Ballot& ballot, DirectoryId directory) const override;
  bool IsCongested(NodeId node) const override;
  Epoch EpochGivenTo(NodeId master) const override { return leases_.EpochGivenTo(master); }
  Epoch EpochGivenBy(NodeId follower) const override { return leases_.EpochGivenBy(follower); }
  bool IsLeaving(NodeId node) const override { return around_.roster.IsLeaving(node); }
  std::string WhyIgnored(NodeId node) const override { return founding_.WhyIgnored(node); }
  std::string WhyNotFounded() const override { return founding_.WhyNotFounded(); }

  // Whether frames from `node` arrive, even if one of the two nodes cannot vote.
  bool IsReachable(NodeId node, Time now) const {
    return IsSelf(node) || (starts_.Find(node) != nullptr &&
                            (detector_.IsUp(node) || detector_.IsHeard(node, now)));
  }
  std::vector<NodeId> Peers() const;

  // A round takes the five steps below in this order.

  // 1. It says how this node is doing, as in OwnHealth.
  void SetDisk(bool works, bool full, bool whole) { own_.SetDisk(works, full, whole); }
  void SetSlow(bool slow) { view_changed_ |= own_.SetSlow(slow); }
  void SetGroups(const GroupCounts& counts);
  void SetPriority(std::uint32_t priority);

  // 2. It shows each envelope, whose heartbeat or reply is handled. False if the rest of the
  // envelope is to be ignored. Messages about votes are taken out of it while the sender's start is
  // not stored, and are to be shown again once some start is.
  bool Receive(Envelope& envelope, Time now);
  std::vector<Envelope> TakeHeldVotes() { return held_.TakeAll(); }

  // 3. It brings the NodeView up to date, so that the grants of step 2 bind the groups before any
  // of them runs. True if the view has changed.
  bool Refresh(Time now);
  bool TakeIdentityChange();
  bool StandsAside() const { return own_.StandsAside(); }
  std::vector<NodeId> BlockingFullPeers() const { return quorum_health_.BlockingFullPeers(); }

  // 4. The groups run, and call these.
  void Withdraw(NodeId master) { leases_.Withdraw(master); }
  void Invite(NodeId node) {
    if (starts_.Find(node) != nullptr) invited_.insert(node);
  }
  void AddRelease(const Release& release);
  void ForgetRelease(GroupId group) { releases_.ForgetGroup(group); }
  std::uint64_t next_heartbeat() const { return timer_.next(); }
  void HurryHeartbeat(GroupId group, std::uint64_t number) {
    timer_.Want(number, around_.quorums.NodesOf(group));
  }

  // 5. It sends the heartbeats that are due. Returns when to call again.
  Time SendHeartbeats(Time now);

  // Fills in what the heartbeats have shown.
  NodeStatusSnapshot Describe(Time now) const;

  // Only once this node claims no lease any more.
  void SayGoodbye(Time now) {
    timer_.WantNext();
    Broadcast(now, /*stopping=*/true);
  }

 private:
  bool IsSelf(NodeId node) const { return node == identity_.node; }
  void Meet(NodeId node, Time now);
  void Forget(NodeId node, Time now);
  bool BelieveNewStart(const Envelope& envelope, Time now);
  void OnRival(const Envelope& envelope, Time now);
  void OnHeartbeat(const Envelope& envelope, const Heartbeat& heartbeat, Time now);
  void Answer(const Envelope& envelope, HeartbeatReply reply);
  void OnReply(const Envelope& envelope, const HeartbeatReply& reply, Time now);
  std::optional<std::uint64_t> Progress() const;
  void OnFoundingNews(Time now);
  void OnSoftwareChanged();
  bool LastHeartbeatAnswered() const;
  void Broadcast(Time now, bool stopping);

  Identity& identity_;
  const Surroundings around_;
  const Reporter reporter_;

  Founding founding_;
  OwnHealth own_;
  AddressBook addresses_;
  PeerStarts starts_;
  HeldVotes held_;
  TwinDetector twins_;
  FailureDetector detector_;
  Leases leases_;
  Router router_;
  PeerHealth health_;
  PeerDiscovery discovery_;
  QuorumHealth quorum_health_;
  SeatCheck seats_;
  ReleaseLog releases_;
  HeartbeatTimer timer_;

  std::set<NodeId> invited_;          // Until their next heartbeats.
  std::uint64_t changes_ = 0;         // As in Heartbeat.
  std::uint32_t fewest_members_ = 0;  // As in Software.
  bool told_progress_ = false;        // As of the last Refresh, this node had some to tell.
  bool view_changed_ = true;          // Since the last Refresh.
  bool identity_changed_ = false;     // Since the last TakeIdentityChange.
};

}  // namespace synod
