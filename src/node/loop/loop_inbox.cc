#include "node/loop/loop_inbox.h"

#include <algorithm>
#include <utility>

#include "base/wake_batch.h"
#include "node/wire/wire.h"

namespace synod {

void LoopInbox::Work::Clear() {
  received.clear();
  received_bytes = 0;
  woken.clear();
  proposing.clear();
  routing.clear();
  watched.clear();
  posted.clear();
  chores.clear();
  usage.reset();
  tick_all = false;
  round_owed = false;
}

LoopInbox::LoopInbox(Executor& executor, WakeBatch* wake_ups, int inline_rounds,
                     const GroupTable& groups, const ProposalHold& hold, std::size_t max_bytes,
                     Function<void(Work&)> round)
    : executor_(executor),
      wake_ups_(wake_ups),
      groups_(groups),
      hold_(hold),
      max_bytes_(max_bytes),
      strand_(executor, inline_rounds, std::move(round)) {}

void LoopInbox::Wake(GroupId group) {
  strand_.Add([&](Work& work) {
    work.woken.push_back(group);
    return true;
  });
}

// No wake-up is lost if this starts no round. Whatever lifts the hold, OnSynced or OnHoldLifted,
// takes the same lock afterwards and starts one.
void LoopInbox::WakeToPropose(GroupId group) {
  strand_.Add([&](Work& work) {
    work.proposing.push_back(group);
    return !OweRound(work) && hold_.Lifted(synced_);
  });
}

// Routed proposals do not go through this node's log, so the hold is not for them.
void LoopInbox::WakeToRoute(GroupId group) {
  strand_.Add([&](Work& work) {
    work.routing.push_back(group);
    return !OweRound(work);
  });
}

void LoopInbox::WakeWatchers(GroupId group) {
  strand_.Add([&](Work& work) {
    work.watched.push_back(group);
    return !OweRound(work);
  });
}

// On a worker or the notifier, leaves the round until that has caught up, since the tasks after
// this one are likely to bring more. False on any other thread.
bool LoopInbox::OweRound(Work& work) {
  // The batch of another node's worker may outlive this inbox.
  if (wake_ups_ == nullptr || WakeBatch::Current() != wake_ups_) return false;
  if (!std::exchange(work.round_owed, true)) wake_ups_->Add([this] { TakeProposals(); });
  return true;
}

void LoopInbox::TakeProposals() {
  strand_.Add([&](Work& work) {
    return !work.routing.empty() || !work.watched.empty() ||
           (!work.proposing.empty() && hold_.Lifted(synced_));
  });
}

void LoopInbox::Post(GroupId group, Task task) {
  strand_.Add([&](Work& work) {
    work.posted.push_back({group, std::move(task), Pin(group)});
    return true;
  });
}

void LoopInbox::PostChore(Task chore) {
  strand_.Add([&](Work& work) {
    work.chores.push_back(std::move(chore));
    return true;
  });
}

void LoopInbox::RequestRound() {
  strand_.Add([](Work&) { return true; });
}

void LoopInbox::RequestTicks() {
  strand_.Add([](Work& work) { return work.tick_all = true; });
}

void LoopInbox::OnEnvelope(Envelope&& envelope, Lane lane, std::size_t frame_bytes) {
  // Heartbeats have room of their own, so that a flood of values cannot cost a master its lease.
  const std::size_t limit = lane == Lane::kData ? max_bytes_ : 2 * max_bytes_ + kMaxDataFrameBytes;
  strand_.Add([&](Work& work) {
    if (work.received_bytes >= limit) return false;
    work.received_bytes += sizeof(Envelope) + frame_bytes;
    work.received.push_back(std::move(envelope));
    return true;
  });
}

void LoopInbox::OnUsage(LogUsage usage) {
  strand_.Add([&](Work& work) {
    work.usage = std::move(usage);
    return true;
  });
}

void LoopInbox::OnSynced(Ticket ticket) {
  strand_.Add([&](Work&) {
    synced_ = std::max<Ticket>(synced_, ticket);
    return true;
  });
}

void LoopInbox::OnHoldLifted(bool any_starved) {
  strand_.Add([&](Work& work) { return any_starved || !work.proposing.empty(); });
}

void LoopInbox::Halt() {
  strand_.Halt();
  if (wake_ups_ != nullptr) wake_ups_->Close();  // No timer sends them any more.
}

// A timer that is already set for no later will do.
void LoopInbox::SetTimer(Time now, Time due) {
  if (timer_due_ <= due) return;
  timer_due_ = due;
  executor_.PostAfter(due - now, [this, due] {
    if (wake_ups_ != nullptr) wake_ups_->Send();
    PostChore([this, due] {
      if (due >= timer_due_) timer_due_ = kNever;
    });
  });
}

}  // namespace synod
