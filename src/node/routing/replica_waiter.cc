#include "node/routing/replica_waiter.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace synod {

void ReplicaWaiter::Wait(GroupId group, Time deadline, Done done) {
  const Duration retry = env_.settings().retry;
  const std::uint64_t id = ++last_id_;
  waits_.emplace_hint(waits_.end(), id,
                      Pending{group, deadline, std::move(done), Backoff(retry / 50, retry)});
  // If the members are slow to answer, those that this node last knew of must do.
  timers_.Add(std::min(deadline, env_.Now() + env_.node.options.lease / 4),
              [this, id] { Review(id); });
  Search(id);
}

void ReplicaWaiter::Search(std::uint64_t id) {
  locator_.Search(waits_.at(id).group, /*thorough=*/false, [this, id](const Status& found) {
    if (waits_.contains(id)) waits_.at(id).trouble = found;
    if (!Review(id)) return;
    Pending& wait = waits_.at(id);
    const Time next = env_.Now() + wait.backoff.Next();
    timers_.Add(std::min(next, wait.deadline), [this, id] {
      if (Review(id)) Search(id);
    });
  });
}

// Ends the wait if its outcome is clear. True if it goes on.
bool ReplicaWaiter::Review(std::uint64_t id) {
  const auto found = waits_.find(id);
  if (found == waits_.end()) return false;
  const Pending& wait = found->second;
  Status end;
  Group* const replica = env_.loop.groups().Find(wait.group);
  if (replica == nullptr || !replica->serves() || !replica->api().listed()) {
    end =
        wait.trouble.code() == StatusCode::kUnknownGroup ? wait.trouble : WhyNoReplica(wait.group);
    if (end.code() == StatusCode::kNotReady) {
      if (env_.Now() < wait.deadline) return true;
      end = Error(StatusCode::kDeadlineExceeded,
                  "the call timed out: ", (wait.trouble.ok() ? end : wait.trouble).message());
    }
  }
  waits_.extract(found).mapped().done(end);
  return false;
}

// NotReady if one may be about to serve. A node that a group is moving to must first catch up,
// which is too long to wait for.
Status ReplicaWaiter::WhyNoReplica(GroupId group) const {
  const Locator::Location* const location = locator_.Find(group);
  if (location == nullptr) return Error(StatusCode::kNotReady, "group ", group, " is not found");
  const Membership& members = location->membership;
  if (members.destroyed()) return Destroyed(group);
  if (members.Seats(env_.self(), env_.settings().directory) && members.arriving != env_.self()) {
    return Error(StatusCode::kNotReady, "this node has yet to make its replica of group ", group);
  }
  return Error(StatusCode::kNotMember, "the call needs a replica of group ", group,
               " on this node; its voters ", location->confirmed ? "are " : "were last ",
               members.voters.empty() ? "unknown" : Join(members.voters));
}

void ReplicaWaiter::Close(const Status& why) {
  while (!waits_.empty()) waits_.extract(waits_.begin()).mapped().done(why);
}

}  // namespace synod
