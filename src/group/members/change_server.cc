#include "group/members/change_server.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace synod {
namespace {

// Each member asks for one change at a time.
constexpr std::size_t kMaxPending = 64;
constexpr std::size_t kMaxAnswered = 256;

}  // namespace

void ChangeServer::OnRequest(NodeId from, const ChangeRequest& request, Time now) {
  const Proposer* proposer = instance_.proposer();
  if (proposer == nullptr || proposer->ballot() != request.ballot) return;
  std::vector<Pending>& pending = pending_.Edit();
  std::erase_if(pending, [&](const Pending& other) { return other.request.call == request.call; });
  if (pending.size() < kMaxPending) {
    pending.push_back({from, request, now + 2 * view_.settings.retry});
  }
}

void ChangeServer::Advance(const std::vector<Following>& followers, Time now, bool tick,
                           Reply reply) {
  const Proposer* proposer = instance_.proposer();
  if (proposer == nullptr) answered_.Reset();
  readmitter_.Advance(now, tick);
  draining_ = false;
  if (pending_->empty()) return;
  std::vector<Pending>& requests = pending_.Edit();
  std::erase_if(requests, [&](const Pending& pending) {
    return proposer == nullptr || proposer->ballot() != pending.request.ballot ||
           now >= pending.expires;
  });
  if (requests.empty()) return pending_.Reset();
  const bool leased = grants_.HoldsLease(followers, now);
  for (auto next = requests.begin(); next != requests.end() && instance_.CanChange();) {
    next = Serve(*next, leased, now, reply) ? requests.erase(next) : next + 1;
  }
}

// A state machine that blocks on the master must not hold up the other members' proposals.
bool ChangeServer::MayDrain(Time now) {
  const Position executed = view_.applier.progress().executed;
  if (!drained_.edited() || drained_->executed != executed) drained_.Edit() = {executed, now};
  return now < drained_->since + view_.settings.patience / 3;
}

// True if that is the end of the request.
bool ChangeServer::Serve(Pending& pending, bool leased, Time now, Reply& reply) {
  const std::uint64_t call = pending.request.call;
  if (const auto earlier = std::ranges::find(*answered_, call, &ChangeReply::call);
      earlier != answered_->end()) {
    // Rare: a repeated request for a change gets the first answer again.
    reply(pending.from, *earlier);
    return true;
  }
  if (!leased) return false;  // A master that is cut off knows neither the members nor who is up.
  ChangeStep step = PlanStep(pending.request.goal, view_, now);
  if (step.next) {
    const std::optional<MemberChange>& change = pending.request.goal.change;
    if (change && change->kind == MemberChange::Kind::kReadmit && readmitter_.TooEarly(now))
      return false;
    SYNOD_CHECK(step.status.ok() && step.next->version == instance_.membership().version + 1);
    step.next->cause = call;
    instance_.ProposeChange(*std::move(step.next), now);
    return true;
  }
  draining_ |= step.drains && MayDrain(now);
  if (step.invites != NodeId{}) heartbeats_.Invite(step.invites);
  const bool waits = step.status.code() == StatusCode::kDeadlineExceeded;
  if (waits && !std::exchange(pending.fresh, false)) return false;
  if (waits) {
    ProbeMembers(now);
  } else {
    std::vector<ChangeReply>& answered = answered_.Edit();
    if (answered.size() == kMaxAnswered) answered.erase(answered.begin());
    answered.push_back({call, step.status});
  }
  reply(pending.from, {call, step.status});
  return !waits;
}

// Asks the members how far they have executed, for the next plan.
void ChangeServer::ProbeMembers(Time now) {
  for (const auto& [node, directory] : instance_.membership().seats) {
    if (instance_.peers().IsUp(node)) instance_.Probe(node, now);
  }
}

}  // namespace synod
