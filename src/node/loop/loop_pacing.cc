// Which rounds take new values.
#include <algorithm>
#include <utility>

#include "node/loop/loop.h"

namespace synod {
namespace {

constexpr std::size_t kRoundBytes = std::size_t{4} << 20;
constexpr std::size_t kPeerBacklogBytes = std::size_t{8} << 20;

}  // namespace

// New values wait while the last ones are being synced, or a majority is slow to take them.
void Loop::AllowProposals(Ticket synced) {
  const bool allowed =
      synced >= last_proposal_ && !held_ && quorums_.SomeMajority([&](NodeId voter, DirectoryId) {
        return voter == identity_.node || post_.Backlog(voter) < kPeerBacklogBytes;
      });
  allowance_ = allowed ? kRoundBytes : 0;
  if (allowed) starved_.Drain([this](GroupId group) { ScheduleFast(group); });
}

bool Loop::MayPropose(GroupId group) {
  if (allowance_ > 0 && !context_.budgets.unchosen.spent()) return true;
  if (group == last_proposer_) {
    unsated_ = group;
  } else {
    starved_.Add(group);
  }
  return false;
}

void Loop::CountProposed(GroupId group, std::size_t bytes, std::size_t calls) {
  allowance_ -= std::min(allowance_, bytes);
  crowded_ |= last_proposer_.value_or(group) != group || Pacer::IsCrowd(calls, bytes);
  last_proposer_ = group;
}

// The task behind the slices tells the pacer that their callers have been answered.
void Loop::StartExecuting() {
  int groups_answered = 0;
  for (Group* group : ran_) groups_answered += group->StartExecuting(slices_) ? 1 : 0;
  if (groups_answered > (held_ ? 0 : 1)) {
    crowded_ |= groups_answered > 1;
    ++answering_;
    slices_.emplace_back(
        [this] { strand_.Add([](Inbox& inbox) { return ++inbox.answered > 0; }); });
  }
  runtime_.workers.PostAll(slices_);
  ran_.clear();
  slices_.clear();
}

void Loop::Pace(Time now) {
  // A majority may be quicker than this node's disk. Its log then falls behind, by a bounded
  // amount.
  const bool overtaken =
      context_.budgets.unchosen.used() == 0 && (proposed_as_master_ || disk_speed_.slow());
  const bool released =
      overtaken && synced_ < last_proposal_ && log_.backlog_bytes() < queue_bytes_ / 2;
  if (released) last_proposal_ = 0;

  const bool under_way = context_.budgets.unchosen.used() > 0 || answering_ > 0;
  const bool hold = pacer_.Hold(now, std::exchange(crowded_, false), under_way);
  if (hold == held_ && !released) return;
  held_ = hold;
  if (hold) return;
  strand_.Add([&](Inbox& inbox) { return !starved_.empty() || !inbox.proposing.empty(); });
}

}  // namespace synod
