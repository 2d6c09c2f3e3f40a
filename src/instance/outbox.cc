#include "instance/outbox.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {

void Outbox::Send(NodeId to, Message&& message) {
  const bool is_vote =
      std::holds_alternative<Promise>(message) || std::holds_alternative<Accepted>(message);
  if (!is_vote || synced_ == requested_) {
    Release(to, std::move(message));
    return;
  }
  // A later reply of the same kind says all that the earlier did, or answers a later request.
  if (!held_.empty() && held_.back().sync == requested_ && held_.back().to == to &&
      held_.back().message.index() == message.index()) {
    held_.back().message = std::move(message);
  } else {
    held_.Push({requested_, to, std::move(message)});
  }
}

void Outbox::SaveMembership(const Membership& membership) {
  output_.membership = membership;
  RequestSync();
}

void Outbox::SavePromise(const Ballot& ballot) {
  output_.promise = ballot;
  output_.sync_before_executing = true;
  RequestSync();
}

void Outbox::SaveVote(Vote vote, bool replaces) {
  output_.sync_before_executing |= replaces || vote.ballot == Ballot{};
  output_.votes.push_back(std::move(vote));
  RequestSync();
}

void Outbox::OnSynced(std::uint64_t sync) {
  synced_ = std::max(synced_, sync);
  for (; !held_.empty() && held_.front().sync <= synced_; held_.DropFront()) {
    Release(held_.front().to, std::move(held_.front().message));
  }
  SYNOD_CHECK(held_.empty() || synced_ < requested_);  // Or else a later vote would overtake these.
}

std::optional<Message> Outbox::TakeLocal() {
  if (local_.empty()) return std::nullopt;
  return local_.Pop();
}

void Outbox::RequestSync() {
  if (output_.sync == 0) output_.sync = ++requested_;
}

void Outbox::Release(NodeId to, Message&& message) {
  if (to == self_) {
    local_.Push(std::move(message));
  } else {
    output_.messages.push_back({to, std::move(message)});
  }
}

}  // namespace synod
