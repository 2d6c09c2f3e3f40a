#include "instance/election_timer.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {

void ElectionTimer::Schedule(std::size_t rank, std::size_t voters, Time now, std::uint64_t random) {
  constexpr std::size_t kSuccessorsHeadStart = 5;
  SYNOD_CHECK(!scheduled());
  const Duration stagger = settings_.stagger;
  if (lost_last_attempt_) {  // Ties between losers are broken at random.
    stand_at_ = now + stagger * (rank + voters) + Duration(random % stagger.count());
  } else if (successor_.node == settings_.self) {
    stand_at_ = now;
  } else {
    stand_at_ = now + stagger * (rank + (successor_.node != NodeId{} ? kSuccessorsHeadStart : 0));
  }
}

void ElectionTimer::Restart(const Successor& successor) {
  successor_ = successor;
  lost_last_attempt_ = false;
  Cancel();
}

void ElectionTimer::OnNewPromise() {
  successor_ = {};
  Cancel();
}

PreVote ElectionTimer::BeginAttempt(const Ballot& promised) {
  Cancel();
  const bool is_successor = successor_.node == settings_.self;
  placed_ = is_successor && successor_.placed;
  return {++attempts_, is_successor ? promised : Ballot{}};
}

void ElectionTimer::OnTimeout(InstanceId chosen) {
  if (std::exchange(timed_out_at_, chosen) != chosen) longer_patience_.Reset();
  longer_patience_.Next();
}

Duration ElectionTimer::Patience(InstanceId chosen) const {
  if (chosen != timed_out_at_) return settings_.patience;
  return std::max(settings_.patience, longer_patience_.last());
}

}  // namespace synod
