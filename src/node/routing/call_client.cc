#include "node/routing/call_client.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"

namespace synod {

bool ChangesSomething(const routing::Request& request) {
  return request.has_change() || request.has_transfer_to() || request.has_create() ||
         request.has_drain() || request.has_drop() || request.has_edit_roster() ||
         request.has_begin_export() || request.has_compare();
}

void CallClient::Call(NodeId to, GroupId group, routing::Request request, Value body, Time deadline,
                      AnswerCallback done) {
  const std::uint64_t id = ++last_id_;
  request.set_id(id);
  if (ChangesSomething(request)) once_[to].insert(id);
  const Duration retry = env_.settings().retry;
  Pending& call = calls_
                      .emplace_hint(calls_.end(), id,
                                    Pending{to,
                                            group,
                                            {},
                                            std::move(body),
                                            deadline,
                                            std::move(done),
                                            Backoff(retry, 10 * retry)})
                      ->second;
  *call.header.mutable_request() = std::move(request);
  const Time now = env_.Now();
  review_at_ = std::min({review_at_, deadline, SendIfDue(call, now).ok() ? now + retry : now});
}

// Fails if the call must end.
Status CallClient::SendIfDue(Pending& call, Time now) {
  const Liveness& peers = env_.peers();
  const bool own = call.to == env_.self();
  const bool sent = call.start != StartId{};
  // A call to this node gets extra time, since its handler's own timeout names the cause. An export
  // on this node never times out here: until it answers, it may write in the caller's directory.
  const bool may_end = !own || !call.header.request().has_begin_export();
  if (may_end && now >= After(call.deadline, own ? 5 * env_.settings().retry : Duration{})) {
    return Error(StatusCode::kDeadlineExceeded, "node ", call.to, " has not answered in time");
  }
  if (own && sent) return Status::Ok();
  if (!peers.IsReachable(call.to, now)) {
    if (!sent && env_.IsYoung(now)) return Status::Ok();
    return Error(StatusCode::kNotReady, "node ", call.to, " cannot be reached");
  }
  if (!env_.Routes(call.to)) {
    if (env_.control.peers.software().Find(call.to) == nullptr) return Status::Ok();
    return Error(StatusCode::kNotUpgraded, "node ", call.to, " runs release 1.0");
  }
  if (sent && call.start != peers.StartOf(call.to)) {
    return Error(StatusCode::kNotReady, "node ", call.to, " has restarted");
  }
  if (now < call.send_at || (sent && peers.IsCongested(call.to))) return Status::Ok();
  call.start = peers.StartOf(call.to);
  call.send_at = now + call.backoff.Next() + env_.settings().Slack(call.body.size());
  routing::Request& request = *call.header.mutable_request();
  request.set_start(call.start.value());
  // The other node gives up a little sooner, so that its reason arrives in time.
  const Duration left = call.deadline - now;
  request.set_timeout_ns((own ? left : left - std::min(left / 20, env_.settings().retry)).count());
  if (ChangesSomething(request)) request.set_floor(*once_.at(call.to).begin());
  env_.sink.Send(call.to, call.group, call.header, call.body);
  return Status::Ok();
}

void CallClient::OnResponse(NodeId from, routing::Response response, Value body) {
  const auto call = calls_.find(response.id());
  if (call == calls_.end() || call->second.to != from) return;
  Answer answer(FromWire(response.status()));
  answer.from = from;
  answer.response = std::move(response);
  answer.body = std::move(body);
  Finish(call, std::move(answer));
}

Time CallClient::Advance(Time now, bool peers_changed) {
  if (calls_.empty()) return review_at_ = kNever;
  if (now < review_at_ && !peers_changed) return review_at_;
  const Duration retry = env_.settings().retry;
  review_at_ = now + retry;
  std::vector<std::pair<std::uint64_t, Status>> failed;
  for (auto& [id, call] : calls_) {
    if (Status why = SendIfDue(call, now); !why.ok()) {
      failed.emplace_back(id, std::move(why));
    } else if (call.to != env_.self()) {
      // Many deadlines share a review.
      review_at_ = std::min(review_at_, std::max(call.deadline, now + retry / 20));
    }
  }
  for (const auto& [id, why] : failed) Fail(calls_.find(id), why);
  return review_at_;
}

void CallClient::Close(const Status& why) {
  while (!calls_.empty()) Fail(calls_.begin(), why);
}

void CallClient::Fail(Calls::iterator call, const Status& why) {
  const bool unknown =
      call->second.start != StartId{} && ChangesSomething(call->second.header.request());
  Finish(call, unknown ? Status::OutcomeUnknown(why.code(), why.message()) : why);
}

void CallClient::Finish(Calls::iterator call, Answer answer) {
  if (const auto ids = once_.find(call->second.to); ids != once_.end()) {
    ids->second.erase(call->first);
    if (ids->second.empty()) once_.erase(ids);
  }
  AnswerCallback done = std::move(call->second.done);
  calls_.erase(call);
  done(std::move(answer));
}

}  // namespace synod
