#include "node/routing/replica_waiter.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/text.h"

namespace synod {

void ReplicaWaiter::Wait(GroupId group, Time deadline, Done done) {
  const Duration retry = env_.settings().retry;
  const std::uint64_t id = ++last_id_;
  const Time judge_at = std::min(deadline, env_.Now() + env_.node.options.lease / 4);
  waits_.emplace_hint(
      waits_.end(), id,
      Pending{group, deadline, judge_at, std::move(done), Backoff(retry / 50, retry)});
  Poll(id);
}

// Starts a search unless one is under way, and sets the wait's one timer.
void ReplicaWaiter::Poll(std::uint64_t id) {
  Pending& wait = waits_.at(id);
  if (!std::exchange(wait.searching, true)) {
    locator_.Search(wait.group, /*thorough=*/false,
                    [this, id](const Status& found) { OnFound(id, found); });
  }
  const Time now = env_.Now();
  const Time limit = now < wait.judge_at ? wait.judge_at : wait.deadline;
  timers_.Add(std::min(now + wait.backoff.Next(), limit), [this, id] {
    if (waits_.contains(id) && !TryToEnd(id)) Poll(id);
  });
}

void ReplicaWaiter::OnFound(std::uint64_t id, const Status& found) {
  if (!waits_.contains(id)) return;
  Pending& wait = waits_.at(id);
  wait.searching = false;
  wait.found = found;
  wait.judge_at = {};
  TryToEnd(id);
}

bool ReplicaWaiter::TryToEnd(std::uint64_t id) {
  const std::optional<Status> end = Outcome(waits_.at(id));
  if (end) waits_.extract(id).mapped().done(*end);
  return end.has_value();
}

// Null while the wait goes on.
std::optional<Status> ReplicaWaiter::Outcome(const Pending& wait) const {
  if (Status unfit = env_.node.disk.DirectoryRefusal(); !unfit.ok()) return unfit;
  Group* const replica = env_.loop.groups().Find(wait.group);
  if (replica != nullptr && replica->serves() && replica->api().listed()) return Status::Ok();
  if (wait.found.code() == StatusCode::kUnknownGroup) return wait.found;
  const Time now = env_.Now();
  if (now < wait.judge_at) return std::nullopt;
  Status why = WhyNoReplica(wait.group);
  if (why.code() != StatusCode::kNotReady) return why;
  if (now < wait.deadline) return std::nullopt;
  return Error(StatusCode::kDeadlineExceeded,
               "the call timed out: ", (wait.found.ok() ? why : wait.found).message());
}

// NotReady if a replica may be about to serve. A node that a group is moving to must first catch
// up, which is too long to wait for.
Status ReplicaWaiter::WhyNoReplica(GroupId group) const {
  const Locator::Location* const location = locator_.Find(group);
  if (location == nullptr) {
    const std::string unfounded = env_.peers().WhyNotFounded();
    if (unfounded.empty()) return Error(StatusCode::kNotReady, "group ", group, " is not found");
    return Error(StatusCode::kNotMember, "the call needs a replica of group ", group,
                 " on this node", unfounded);
  }
  const Membership& members = location->membership;
  if (members.destroyed()) return Destroyed(group);
  if (members.Seats(env_.self(), env_.settings().directory) && members.arriving != env_.self()) {
    return Error(StatusCode::kNotReady, "this node has yet to make its replica of group ", group);
  }
  return Error(StatusCode::kNotMember, "the call needs a replica of group ", group,
               " on this node; its voters ", location->confirmed ? "are " : "were last ",
               Join(members.voters));
}

void ReplicaWaiter::Close(const Status& why) {
  while (!waits_.empty()) waits_.extract(waits_.begin()).mapped().done(why);
}

}  // namespace synod
