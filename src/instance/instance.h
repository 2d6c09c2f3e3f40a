#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "base/flat_map.h"
#include "instance/acceptor.h"
#include "instance/candidate.h"
#include "instance/context.h"
#include "instance/election_timer.h"
#include "instance/learner.h"
#include "instance/master_tracker.h"
#include "instance/master_transfer.h"
#include "instance/member_view.h"
#include "instance/outbox.h"
#include "instance/proposer.h"

namespace synod {

// One replica of one group's Multi-Paxos. Pure: it reads no clock and does no I/O. Calls add their
// effects to the Output, which the driver applies and clears at the end of each turn.
class Instance {
 public:
  // The references, but for `recovered`, must outlive the instance.
  Instance(GroupId group, const ProtocolSettings& settings, Membership membership,
           const PeerView& peers, const Recovered& recovered, const RecordFormat& format,
           Output& output);

  const Membership& membership() const { return membership_; }
  const MemberView& peers() const { return peers_; }
  bool seated() const { return membership_.Seats(settings_.self, settings_.directory); }
  const Mark& chosen() const { return learner_.chosen(); }
  bool diverged() const { return learner_.diverged(); }

  // Zero, or this replica's first vote whose value the disk has lost.
  InstanceId lost_vote() const { return acceptor_.FirstLostVote(); }

  // Zero, or the instance for which lost votes have kept this replica from becoming master.
  InstanceId undecidable() const {
    return undecidable_ > chosen().instance && !master() ? undecidable_ : 0;
  }

  // The ballot of the master that this replica follows or is, if any.
  std::optional<Ballot> master() const;

  // Null unless this replica is master.
  const Proposer* proposer() const { return proposer_.get(); }

  // The first members, which the driver stores in its own way.
  void Found(Membership membership);

  // `from` has this membership and this mark. Tick soon if the membership is new.
  void OnNotice(NodeId from, const Membership& membership, const Mark& mark);

  // The driver passes on only what was sent by a replica with the same version of the membership.
  // So no mark, page or checkpoint takes this one past a change that it has not heard of.
  //
  // False for an Accept that comes too early. Offer it again once next_acceptable() reaches it.
  bool Receive(NodeId from, const Message& message, Time now);
  InstanceId next_acceptable() const { return acceptor_.next_acceptable(); }

  // Whether it holds a vote that it does not know to be chosen, so that another mark will follow.
  bool expects_mark() const { return acceptor_.accepted_through() > chosen().instance; }

  // The owner of `ballot` has given it up, along with its earlier ones.
  void OnRelease(const Ballot& ballot, const Successor& successor = {});
  void OnSynced(std::uint64_t sync, Time now);

  // To be called every few milliseconds while NeedsTicks(), and after any change in the PeerView.
  // `values_wait` says that the driver will soon propose more.
  void Tick(Time now, std::uint64_t random, bool values_wait = false);
  bool NeedsTicks() const;

  // Whether no election, change, fetch or hand-over is under way, so that ticks may come late.
  bool OnlyMovesValues() const {
    return !candidate_ && !change_ && !fetching() && !(proposer_ && transfer_.active());
  }

  // Elections and fetches start only when the driver says so, since it caps them per node.
  bool WantsToStand(Time now) const { return election_.IsDue(now) && CouldStand(); }
  // A member that has no master and will not look for one, so nobody may ever hear from it.
  bool stranded() const { return seated() && !candidate_ && !Bound() && !CouldStand(); }
  bool standing() const { return candidate_ != nullptr; }
  void Stand(Time now);
  bool WantsToFetch() const {
    return learner_.behind() && !learner_.fetching() && checkpoint_source() == NodeId{};
  }
  bool behind() const { return learner_.behind(); }
  bool fetching() const { return learner_.fetching(); }
  void FetchNextPage(Time now) { learner_.FetchNextPage(now); }

  // The node whose checkpoint this replica needs, or zero. The driver gets it, makes it durable and
  // calls SkipTo, or else gives up.
  NodeId checkpoint_source() const { return learner_.checkpoint_source(); }
  void SkipTo(const Mark& mark);
  void AbandonCheckpoint(bool blame_source) { learner_.AbandonCheckpoint(blame_source); }

  bool CanPropose() const {
    return proposer_ && !change_ && proposer_->CanPropose() && !transfer_.paused();
  }
  void Propose(Value value, Time now);
  void AnnounceTo(NodeId follower);
  void Probe(NodeId follower, Time now);  // At a master.

  // A change waits for the term's record, which shows that a majority has all that came before.
  // This master proposes nothing after it, and its reign ends when it is chosen.
  bool CanChange() const {
    return proposer_ && !change_ && chosen().instance >= proposer_->term_instance();
  }
  void ProposeChange(Membership next, Time now);

  // Whether this replica's state machines have caught up. A master hands over only to such a one.
  void set_ready(bool ready) { ready_ = ready; }

  // What the next probes are told.
  void set_execution(const Execution& execution) { execution_ = execution; }

  // A replica whose state machines have stopped stands last, and leads only until one is ready.
  void set_halted(bool halted) { transfer_.set_halted(halted); }

  // At a master: moves the group to `to`, or if that is zero to any other node. It has to be
  // repeated until that has happened.
  void RequestHandOver(NodeId to, Time now);

  // Stops being master or candidate, and releases the followers.
  void Resign();

 private:
  void Handle(NodeId from, const PreVote& pre_vote, Time now);
  void Handle(NodeId from, const PreVoteReply& reply, Time now);
  void Handle(NodeId from, const Prepare& prepare, Time now);
  void Handle(NodeId from, const Promise& promise, Time now);
  void Handle(NodeId from, const Accept& accept, Time now);
  void Handle(NodeId from, const Accepted& accepted, Time now);
  void Handle(NodeId from, const Announce& announce, Time now);
  void Handle(NodeId from, const Reject& reject, Time now);
  void Handle(NodeId from, const Fetch& fetch, Time now);
  void Handle(NodeId from, const Fetched& page, Time now);

  bool Heeds(NodeId from, const Message& message) const;
  void Adopt(Membership next);
  std::deque<Value> Opening(const Ballot& ballot);
  void Dispatch(NodeId from, const Message& message, Time now);
  void Settle(Time now);
  bool AdvanceCandidacy(Time now);
  bool FollowMaster(NodeId from, const Ballot& ballot, const Mark& mark);
  void Follow(const Ballot& ballot);
  void NoteMark(NodeId from, const Mark& mark);
  Accepted Acceptance(NodeId master) const;
  void LearnAnnounced() { learner_.LearnOwnVotes(masters_.AnnouncedBy(acceptor_.promised())); }
  Duration Patience() const { return election_.Patience(chosen().instance); }
  bool Bound() const;
  bool CouldStand() const;
  void AdvanceHandOver(Time now);

  const ProtocolSettings& settings_;
  const RecordFormat& format_;
  Membership membership_;  // The latest known to be chosen. The chosen mark may be before it.
  const MemberView peers_;

  Outbox outbox_;
  Acceptor acceptor_;
  Learner learner_;
  MasterTransfer transfer_;
  ElectionTimer election_;
  MasterTracker masters_;
  std::unique_ptr<Candidate> candidate_;  // At most one of these two exists.
  std::unique_ptr<Proposer> proposer_;
  std::unique_ptr<Membership> change_;  // The proposer's last value, if that is a change.

  std::uint64_t highest_round_;  // In any ballot seen.
  InstanceId undecidable_ = 0;
  bool ready_ = true;
  std::optional<Execution> execution_;

  // These two tell a repeated request, whose answer may still be on its way.
  Prepare last_answered_;
  FlatMap<NodeId, InstanceId> last_fetched_;
};

}  // namespace synod
