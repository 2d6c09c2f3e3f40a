#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "base/fifo.h"
#include "instance/context.h"
#include "instance/learner.h"
#include "instance/member_view.h"
#include "instance/outbox.h"

namespace synod {

// A master under one ballot: it keeps a window of instances in flight, and sees to it that every
// reachable follower ends up with all of them and with the last chosen mark.
class Proposer {
 public:
  struct Follower {
    NodeId id;
    DirectoryId directory;
    bool votes = true;        // If not, it is sent everything and counts for nothing.
    Epoch epoch{};            // In which it last followed this ballot.
    InstanceId accepted = 0;  // As it last said.
    InstanceId chosen = 0;    // As it last said.
    InstanceId told = 0;      // The last mark sent to it.
    Time probe_at{};
    bool ready = false;  // As it last said.
    std::uint64_t replies = 0;
    Time replied_at{};
    std::optional<Execution> execution{};  // As it last said, at `execution_at`.
    Time execution_at{};
  };

  // `opening` holds the recovered values. It ends with a membership change if one is among them, or
  // else with the record that opens the term.
  Proposer(const ProtocolSettings& settings, const Membership& membership, const MemberView& peers,
           Learner& learner, Outbox& outbox, const Ballot& ballot, std::deque<Value> opening,
           Time now);

  const Ballot& ballot() const { return ballot_; }
  InstanceId term_instance() const { return term_instance_; }
  const std::vector<Follower>& followers() const { return followers_; }  // This node is one.

  const Follower& follower(NodeId member) const;  // `member` must have a seat.
  InstanceId proposed() const { return window_start_ + window_.size() - 1; }
  std::size_t window_bytes() const { return window_bytes_; }

  bool CanPropose() const { return opening_.empty() && WindowHasRoom(); }
  void Propose(Value value, Time now);

  // Whether a replica holds a vote of an earlier ballot beyond what has been proposed. That vote
  // would keep its log file, or stay damaged, for as long as the group is idle.
  bool HasLeftoverVotes() const { return proposed() < leftovers_through_; }

  void OnAccepted(NodeId from, const Accepted& accepted, Time now);

  // Sends the chosen mark at once, to a follower whose caller is waiting for it.
  void AnnounceTo(NodeId follower);

  // Asks a follower where it is.
  void Probe(NodeId follower, Time now);

  // Whether the follower has just said that its log is about level with this master's.
  bool IsLevel(NodeId id, Time now) const;

  // Whether everything proposed is chosen, and `follower` has it.
  bool IsDrainedTo(NodeId follower) const;

  // Whether there is nothing left to wait for.
  bool Settled() const;

  // Probes the followers that lag. False once the master should give up: too few follow it, or
  // its window has not moved for `patience`.
  // With `values_wait`, the chosen mark is left to ride on their Accept.
  bool Tick(Time now, Duration patience, bool values_wait);

 private:
  InstanceId chosen() const { return learner_.chosen().instance; }
  Announce Announcement(bool probe) const {
    return {ballot_, learner_.chosen(), proposed(), probe, term_instance_};
  }
  bool WindowHasRoom() const;
  bool Lags(const Follower& follower) const;
  bool MajorityHas(const auto& property) const;
  bool HasMajority() const;
  bool WaitsForTheNetwork() const;
  Follower* Find(NodeId id);
  void SendAccept(Follower& follower, InstanceId instance);
  void ProposeOpening(Time now);
  void AdvanceChosen(Time now);

  const ProtocolSettings& settings_;
  const Membership& membership_;
  const MemberView& peers_;
  Learner& learner_;
  Outbox& outbox_;
  const Ballot ballot_;

  Fifo<Value> opening_;  // The values that have not fitted in the window yet.
  const InstanceId term_instance_;
  Fifo<Value> window_;
  InstanceId window_start_;
  std::size_t window_bytes_ = 0;
  InstanceId leftovers_through_ = 0;
  std::vector<Follower> followers_;

  Time progress_at_;              // When the window last moved or was last empty.
  Time minority_since_ = kNever;  // Since when too few have followed.
};

}  // namespace synod
