#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "base/fifo.h"
#include "instance/context.h"
#include "instance/outbox.h"

namespace synod {

// One promise for the whole log, and the votes above the chosen mark.
//
// It accepts instances only in order. So its votes have no gaps, one number acknowledges them all,
// and the master's window bounds them, which lets them all stay in memory.
class Acceptor {
 public:
  Acceptor(Recovered recovered, Outbox& outbox);

  const Ballot& promised() const { return promised_; }
  InstanceId accepted_through() const { return through_; }

  // An Accept beyond this instance comes too early.
  InstanceId next_acceptable() const { return std::max(through_, chosen_) + 1; }

  // Null if there is none above the chosen mark.
  const Vote* VoteAt(InstanceId instance) const;
  InstanceId last_vote() const { return chosen_ + votes_.size(); }

  // The first vote whose value the disk has lost, or zero.
  InstanceId FirstLostVote() const;

  // `ballot` must not be below the promise.
  void RaisePromise(const Ballot& ballot);

  // Fills in the page of votes that starts at `promise.from`.
  void ListVotes(std::size_t page_bytes, Promise& promise) const;

  // Accepts under the promised ballot. False if it comes too early.
  bool AcceptValue(InstanceId instance, const Value& value);

  // The promised ballot has proposed everything through `instance`. Counts as accepted whatever
  // of that is known to be chosen. This is as good as a vote: the mark is stored with or before
  // the next reply, and makes every later candidate learn those values instead of proposing them.
  void CountChosenAsAccepted(InstanceId instance);

  // Drops the votes that the chosen mark has passed.
  void Forget(InstanceId chosen);

 private:
  Outbox& outbox_;
  Ballot promised_;
  InstanceId chosen_;
  InstanceId through_ = 0;    // Everything up to here is accepted under promised_, or chosen.
  InstanceId last_lost_ = 0;  // No later vote is lost.
  Fifo<Vote> votes_;          // The first is at chosen_ + 1.
};

}  // namespace synod
