#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/reporter.h"
#include "group/env/lease_grants.h"
#include "group/env/node_view.h"
#include "group/env/peer_clocks.h"
#include "node/peers/address_book.h"
#include "node/peers/directory_guard.h"
#include "node/peers/founding.h"
#include "node/peers/frame_batcher.h"
#include "node/peers/peer_memory.h"
#include "node/peers/quorum_index.h"
#include "node/peers/release_log.h"
#include "node/status/event_hub.h"
#include "node/status/node_status_snapshot.h"

namespace synod {

// Heartbeats between pairs of nodes: who is up, who supports whom, and how to reach them. All
// groups share this, so an idle group costs nothing. Loop only.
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
    PeerMemory& memory;
    SoftwareTable& software;
    PeerClocks& clocks;
    const Clock& clock;
  };

  // Changes `identity` now and then, which TakeIdentityChange reports.
  Liveness(Identity& identity, const Options& options, Time now, const Surroundings& around,
           const Reporter& reporter);

  bool IsUp(NodeId node) const override;
  DirectoryId DirectoryOf(NodeId node) const override;
  StartId StartOf(NodeId node) const override;
  bool MayReadmit(NodeId node) const override;
  std::string WhyIgnored(NodeId node) const override { return founding_.WhyIgnored(node); }
  std::string WhyNotFounded() const override { return founding_.WhyNotFounded(); }
  bool IsSteady(NodeId node) const override;
  bool IsSlow(NodeId node) const override;
  std::uint32_t Priority(NodeId node) const override;
  bool Supports(const Ballot& ballot, DirectoryId directory) const override;
  bool IsCongested(NodeId node) const override;
  Epoch EpochGivenTo(NodeId master) const override;
  Epoch EpochGivenBy(NodeId follower) const override;

  // A round calls these in this order. First, the state of this node's disk.
  void SetDisk(bool works, bool full, bool whole) {
    whole_ = whole;
    disk_works_ = works;
    disk_full_ = full;
  }

  void SetSlow(bool slow) { changed_ |= std::exchange(disk_slow_, slow) != slow; }
  void SetBehind(bool behind) { behind_ = behind; }
  void SetPriority(std::uint32_t priority);

  // Handles a heartbeat or its reply. False if the envelope is to be ignored.
  bool Receive(const Envelope& envelope, Time now);

  // Brings the PeerView up to date. True if it has changed.
  bool Refresh(Time now);

  // A node with a full disk stands aside if the others can do without it. If not, it stays, so that
  // reads go on.
  bool StandsAside() const { return disk_full_ && others_have_room_; }

  // The peers whose disks are full, if that leaves no majority with room.
  std::vector<NodeId> BlockingFullPeers() const;

  // Fills in what it knows.
  NodeStatusSnapshot Describe(Time now) const;

  // From the groups.
  void Withdraw(NodeId master);
  void AddRelease(const Release& release);
  void ForgetRelease(GroupId group) { releases_.Forget(group); }
  std::uint64_t next_heartbeat() const { return last_heartbeat_ + 1; }
  void HurryHeartbeat(std::uint64_t number) { wanted_ = std::max(wanted_, number); }

  // Returns when it next has something to send.
  Time SendHeartbeats(Time now);
  bool TakeIdentityChange();

  // Only once this node claims no lease any more.
  void SayGoodbye(Time now);

 private:
  struct Peer {
    DirectoryId directory{};        // Zero until it is heard from.
    StartId start{};                // As in NodeView.
    StartId start_token{};          // As in its envelopes.
    std::uint64_t met_at = 0;       // This node's last heartbeat before it believed in that start.
    std::uint64_t start_count = 0;  // The latest heard of. Zero: none since this node started.
    bool stopped = false;           // That start has said goodbye.

    Epoch epoch_given{};
    Time supported_until{};

    std::uint64_t last_heartbeat = 0;  // Of its own, and what that said.
    Time heard_until{};
    bool fit = false;
    std::uint32_t priority = 1;
    bool disk_full = false;
    bool whole = false;
    bool behind = false;
    bool disk_slow = false;
    bool auto_readmit = false;
    // The last other process that spoke under its id, and since when it has.
    StartId rival{};
    Time rival_since{};
    bool rival_reported = false;

    Time forget_at{};  // Unless it is heard of again, or is needed.

    LeaseGrants::Grant grant{};  // Its support for this node.
    Duration lease{};            // As it last granted.
    Time up_until{};
    Time direct_until{};
    std::vector<Route> routes{};  // Those that work from there.
    Route route{};                // From here. Empty if none is known to work.
    std::uint64_t releases_acknowledged = 0;

    // As of the last Refresh.
    bool up = false;
    bool supported = true;
    bool steady = false;
    Time steady_at = kNever;
    Duration probation{};  // It doubles while the peer keeps going down.
  };

  bool fit() const {
    return disk_works_ && founding_.founded() && guard_.trusted() && !StandsAside();
  }
  const Peer* Find(NodeId node) const;
  bool HasRoom(NodeId node, DirectoryId directory) const;
  bool IsSound(NodeId node, DirectoryId directory) const;
  Need NeedFor(NodeId node) const;
  Status CheckDispensable() const;
  std::string_view WhyUnreliable(NodeId voter, DirectoryId directory) const;
  Peer& Meet(NodeId node, Time now);
  void LearnAddresses(const Envelope& envelope, Time now);
  void TellAddresses(NodeId to, Time now, Heartbeat& heartbeat) const;
  static bool IsFrom(const Envelope& envelope, const Peer& peer);
  bool Believe(const Envelope& envelope, Peer& peer, Time now);
  void NoteRival(const Envelope& envelope, Peer& peer, Time now);
  void Answer(const Envelope& envelope, HeartbeatReply reply);
  void OnFounded(Time now);
  void ForgetSilentPeers(Time now);
  Epoch NextEpoch() { return Epoch{++last_epoch_}; }
  void OnNewStart(Peer& peer, const Envelope& envelope, Time now);
  void OnHeartbeat(const Envelope& envelope, const Heartbeat& heartbeat, Time now);
  void OnReply(const Envelope& envelope, const HeartbeatReply& reply, Time now);
  void OnSoftwareChanged();
  void FindRoute(NodeId to, Time now);
  void OnUpOrDown(NodeId node, Peer& peer, Time now);
  bool LastHeartbeatAnswered() const;
  void Hurry(Time now) { hurry_until_ = now + lease_ / 4; }
  Duration Interval(Time now) const;
  void Broadcast(Time now, bool stopping);

  Identity& identity_;
  const Duration lease_;
  const bool auto_readmit_;
  const Time old_grants_end_;
  FrameBatcher& post_;
  LeaseGrants& grants_;
  const QuorumIndex& quorums_;
  EventHub& events_;
  const DirectoryGuard& guard_;
  PeerMemory& memory_;
  SoftwareTable& software_;
  PeerClocks& clocks_;
  const Clock& clock_;
  const Reporter reporter_;
  Founding founding_;
  AddressBook addresses_;
  ReleaseLog releases_;
  std::map<NodeId, Peer> peers_;

  std::uint32_t priority_ = 1;
  bool disk_works_ = true;
  bool whole_ = true;
  bool behind_ = true;
  bool disk_full_ = false;
  bool disk_slow_ = false;
  bool others_have_room_ = false;
  bool old_grants_run_ = true;
  bool was_fit_ = false;
  bool changed_ = true;
  bool identity_changed_ = false;
  std::uint64_t
      last_epoch_;  // Given to anyone, so that a peer that is met again gets a higher one.
  std::uint64_t last_heartbeat_ = 0;
  std::uint64_t wanted_ = 1;
  Time last_sent_at_{};
  Time hurry_until_{};  // Heartbeats are more frequent for a while after any news.
};

}  // namespace synod
