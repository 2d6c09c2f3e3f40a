#include "node/routing/group_caller.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "group/format/membership_format.h"

namespace synod {
namespace {

bool OnlyLocates(const routing::Request& request) {
  return request.call_case() == routing::Request::CALL_NOT_SET;
}

// Whether a request whose outcome is unknown must not be tried at another member. If that try
// succeeded, the silent member could still act later, and undo what the caller has done since.
bool StaysWithItsMember(const routing::Request& request) {
  return request.has_change() || request.has_edit_roster();
}

}  // namespace

void GroupCaller::Call(GroupId group, routing::Request request, Value body, Time deadline,
                       AnswerCallback done) {
  const Duration retry = env_.settings().retry;
  const std::uint64_t id = ++last_id_;
  const bool locates = OnlyLocates(request);
  if (request.has_read()) {
    const Software& own = env_.control.peers.software().own();
    request.mutable_read()->set_registered(!own.Lacks(Smid{request.read().smid()}));
  }
  calls_.emplace_hint(calls_.end(), id,
                      Pending{group, std::move(request), std::move(body), env_.Now(), deadline,
                              std::move(done), Backoff(retry / 50, retry)});
  if (locates) return Search(id);
  // A replica that has just been removed can still answer for its own removal.
  const Group* const replica = env_.loop.groups().Find(group);
  if (replica != nullptr && (replica->serves() || calls_.at(id).request.has_change())) {
    return Send(id, env_.self());
  }
  Try(id);
}

void GroupCaller::Try(std::uint64_t id) {
  const auto found = calls_.find(id);
  if (found == calls_.end()) return;
  const Pending& call = found->second;
  if (env_.Now() >= call.deadline) {
    return Finish(id, Error(StatusCode::kDeadlineExceeded, "the call to group ", call.group,
                            " timed out", call.trouble.ok() ? "" : ": ", call.trouble.message()));
  }
  const NodeId member = Choose(call);
  member != NodeId{} ? Send(id, member) : Search(id);
}

// Zero if no member is known that could take the call.
NodeId GroupCaller::Choose(const Pending& call) const {
  const Locator::Location* const location = locator_.Find(call.group);
  if (location == nullptr || !location->confirmed || OnlyLocates(call.request)) return {};
  const auto usable = [&](NodeId node) {
    return node == env_.self() || (env_.peers().IsUp(node) && env_.Routes(node));
  };
  if (usable(location->master) && call.failures == 0) return location->master;
  if (call.request.has_note_smid()) return {};
  std::vector<NodeId> members;
  for (const auto& [node, directory] : location->membership.seats) {
    if (node != location->membership.arriving && usable(node)) members.push_back(node);
  }
  return members.empty() ? NodeId{} : members[call.tries % members.size()];
}

// The timer ends a call whose deadline comes before the end of the search.
void GroupCaller::Search(std::uint64_t id) {
  const Pending& call = calls_.at(id);
  const Time now = env_.Now();
  const std::size_t tries = ++calls_.at(id).tries;
  if (call.deadline < now + env_.node.options.lease) {
    timers_.Add(call.deadline, [this, id, tries] {
      if (calls_.contains(id) && calls_.at(id).tries == tries) Try(id);
    });
  }
  locator_.Search(call.group, /*thorough=*/now >= call.began + env_.node.options.lease,
                  [this, id](const Status& found) { OnFound(id, found); });
}

void GroupCaller::OnFound(std::uint64_t id, const Status& found) {
  if (!calls_.contains(id)) return;
  Pending& call = calls_.at(id);
  if (found.ok() && OnlyLocates(call.request)) {
    const Locator::Location& location = *locator_.Find(call.group);
    Answer answer;
    *answer.response.mutable_members() = ToWire(MembersOf(location.membership));
    answer.response.set_number(location.master.value());
    return Finish(id, std::move(answer));
  }
  if (!found.ok() && found.code() != StatusCode::kNotReady) return Finish(id, found);
  if (Choose(call) != NodeId{}) return Try(id);
  call.trouble = found.ok() ? Status(StatusCode::kNotReady, "no master is known") : found;
  TryLater(id);
}

void GroupCaller::Send(std::uint64_t id, NodeId to) {
  Pending& call = calls_.at(id);
  ++call.tries;
  client_.Call(to, call.group, call.request, call.body, call.deadline,
               [this, id](Answer answer) { OnAnswer(id, std::move(answer)); });
}

void GroupCaller::OnAnswer(std::uint64_t id, Answer answer) {
  Pending& call = calls_.at(id);
  const StatusCode code = answer.status.code();
  const bool answered = answer.from != NodeId{};
  const bool unknown = answer.status.outcome_unknown();
  const bool moved =
      answered && (code == StatusCode::kNotMember || code == StatusCode::kUnknownGroup);
  const bool silent =
      code == StatusCode::kStopped || (!answered && code != StatusCode::kDeadlineExceeded);
  // If one replica has stopped, another may be sound. But a call that is made on a member fails
  // with that member's replica, unless it is an export.
  const Locator::Location* const location = locator_.Find(call.group);
  const std::size_t members = location != nullptr ? location->membership.seats.size() : 1;
  const bool failed = code == StatusCode::kGroupStopped &&
                      (answer.from != env_.self() || call.request.has_begin_export()) &&
                      ++call.failures <= members;
  const bool bound = unknown && StaysWithItsMember(call.request);
  if (env_.node.halted || answer.response.queried() || !(moved || ((silent || failed) && !bound))) {
    return Finish(id, std::move(answer));
  }
  call.may_have_happened |= unknown;
  call.trouble = std::move(answer.status);
  if (!failed) locator_.Doubt(call.group);
  TryLater(id);
}

void GroupCaller::TryLater(std::uint64_t id) {
  Pending& call = calls_.at(id);
  timers_.Add(std::min(call.deadline, env_.Now() + call.backoff.Next()), [this, id] { Try(id); });
}

void GroupCaller::Finish(std::uint64_t id, Answer answer) {
  auto call = calls_.extract(id);
  if (!answer.status.ok() && call.mapped().may_have_happened) {
    answer.status = Status::OutcomeUnknown(answer.status.code(), answer.status.message());
  }
  call.mapped().done(std::move(answer));
}

void GroupCaller::Close(const Status& why) {
  while (!calls_.empty()) Finish(calls_.begin()->first, why);
}

}  // namespace synod
