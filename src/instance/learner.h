#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "instance/acceptor.h"
#include "instance/context.h"
#include "instance/member_view.h"
#include "instance/outbox.h"

namespace synod {

// Moves the chosen mark: over the acceptor's own votes where it can, else by fetching pages.
class Learner {
 public:
  Learner(const ProtocolSettings& settings, const Membership& membership, const MemberView& peers,
          Mark chosen, Acceptor& acceptor, Outbox& outbox);

  const Mark& chosen() const { return chosen_; }

  // Whether this replica's values were found to differ from another's.
  bool diverged() const { return diverged_; }

  // The promised ballot says that everything through `instance` is chosen. Only votes cast under
  // that very ballot are sure to hold the chosen values.
  void LearnOwnVotes(InstanceId instance);

  // Takes the votes that the last change of members shows to be chosen.
  void LearnDecidedVotes();

  // `source` has this mark. If it is ahead, the rest is to be fetched.
  void NoteMark(NodeId source, const Mark& mark);

  void OnFetched(NodeId source, const Fetched& page);

  // Not zero while the next values are trimmed wherever this replica has asked. Then it fetches
  // nothing until it has that node's checkpoint, or has given up on it.
  NodeId checkpoint_source() const { return checkpoint_source_; }
  void SkipTo(const Mark& mark);
  void AbandonCheckpoint(bool blame_source);

  // Forgets the marks of others. A master learns from its own majorities alone.
  void StopFetching();
  void ForgetFetch();  // The one under way will not be answered.

  // A member never gives up on the instances through the last change, since it cannot vote without.
  bool behind() const {
    return std::max(target_, membership_.since) > chosen_.instance &&
           membership_.Seats(settings_.self, settings_.directory);
  }
  bool fetching() const { return fetch_expires_ != kNever; }

  // Asks for the next page. One request at a time is the stream's flow control.
  void FetchNextPage(Time now);
  void Tick(Time now);

 private:
  void LearnVotesLeadingTo(const Mark& mark);
  void Choose(const Value& value);
  void OnMarkMoved();
  void Compare();
  void OnTrimmed();
  void ForgetTrimmed();
  bool HasTriedAll() const;
  void TryAnotherSource();
  void RotateSource();

  const ProtocolSettings& settings_;
  const Membership& membership_;
  const MemberView& peers_;
  Acceptor& acceptor_;
  Outbox& outbox_;

  Mark chosen_;
  std::optional<Mark> expected_;  // Another's mark, to be compared on reaching its instance.
  bool diverged_ = false;

  InstanceId target_ = 0;
  NodeId source_;
  InstanceId fetch_from_ = 0;
  Time fetch_sent_{};
  Time fetch_expires_ = kNever;
  std::size_t failures_ = 0;  // Fetches in a row that brought nothing.

  std::vector<NodeId> trimmed_at_;
  NodeId checkpoint_source_;
  std::vector<NodeId> failed_sources_;  // Since the last checkpoint came. The latest is last.
};

}  // namespace synod
