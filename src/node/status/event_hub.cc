#include "node/status/event_hub.h"

#include <algorithm>
#include <tuple>

namespace synod {

EventHub::Subject EventHub::SubjectOf(const Event& event) {
  if (event.kind == EventKind::kPeerUp || event.kind == EventKind::kPeerDown) {
    return {EventKind::kPeerUp, event.node.value()};
  }
  if (event.kind == EventKind::kGroupResumed)
    return {EventKind::kGroupStopped, event.group.value()};
  return {event.kind, event.group.value()};
}

void EventHub::Publish(const Event& event) {
  const MutexLock lock(mutex_);
  if (event.kind == EventKind::kGroupDestroyed || event.kind == EventKind::kGroupLeft) {
    groups_.erase(event.group);
    others_.erase({EventKind::kGroupStopped, event.group.value()});
    others_.erase({EventKind::kStateRestored, event.group.value()});
    gone_[event.group] = event.kind;
  } else if (event.kind == EventKind::kMasterChanged) {
    gone_.erase(event.group);
    groups_[event.group].master = Share(event);
  } else if (event.kind == EventKind::kMembershipChanged) {
    groups_[event.group].members = Share(event);
  } else {
    others_[SubjectOf(event)] = event;
  }
  const std::size_t most_pending = 2 * (2 * groups_.size() + others_.size() + gone_.size()) + 4096;
  for (auto& [id, subscriber] : subscribers_) {
    subscriber->pending.push_back(event);
    if (subscriber->pending.size() > most_pending) Restart(*subscriber);
  }
  if (!subscribers_.empty()) Schedule();
}

std::shared_ptr<const Event> EventHub::Share(Event event) {
  constexpr std::size_t kRecentEvents = 16;
  event.group = {};
  const auto same = std::ranges::find_if(recent_, [&](const std::shared_ptr<const Event>& other) {
    return std::tie(event.kind, event.node, event.term, event.members, event.instance) ==
               std::tie(other->kind, other->node, other->term, other->members, other->instance) &&
           event.status.ok() && other->status.ok();
  });
  if (same != recent_.end()) return *same;
  if (recent_.size() == kRecentEvents) recent_.pop_front();
  return recent_.emplace_back(std::make_shared<const Event>(std::move(event)));
}

SubscriptionId EventHub::Subscribe(EventListener listener) {
  auto subscriber = std::make_shared<Subscriber>(Subscriber{std::move(listener), {}});
  const MutexLock lock(mutex_);
  const SubscriptionId id{++last_id_};
  Restart(*subscriber);
  subscribers_[id] = std::move(subscriber);
  Schedule();
  return id;
}

void EventHub::Unsubscribe(SubscriptionId id, bool wait) {
  decltype(subscribers_)::node_type removed;  // Destroyed after the mutex is released.
  const MutexLock lock(mutex_);
  removed = subscribers_.extract(id);
  while (wait && id != SubscriptionId{} && running_ == id) returned_.Wait(mutex_);
}

void EventHub::Halt() {
  const MutexLock lock(mutex_);
  halted_ = true;
}

void EventHub::Restart(Subscriber& subscriber) const {
  subscriber.pending.clear();
  for (const auto kind : {&GroupEvents::master, &GroupEvents::members}) {
    for (const auto& [group, events] : groups_) {
      if (events.*kind) subscriber.pending.emplace_back(*(events.*kind)).group = group;
    }
  }
  for (const auto& [subject, event] : others_) subscriber.pending.push_back(event);
  for (const auto& [group, kind] : gone_)
    subscriber.pending.push_back({.kind = kind, .group = group});
}

void EventHub::Schedule() {
  if (!std::exchange(scheduled_, true)) executor_.Post([this] { Deliver(); });
}

// Listeners take turns, one event each.
void EventHub::Deliver() {
  MutexLock lock(mutex_);
  const auto has_pending = [](const auto& entry) { return !entry.second->pending.empty(); };
  for (SubscriptionId last; !halted_;) {
    auto next = std::find_if(subscribers_.upper_bound(last), subscribers_.end(), has_pending);
    if (next == subscribers_.end()) next = std::ranges::find_if(subscribers_, has_pending);
    if (next == subscribers_.end()) break;
    running_ = last = next->first;
    std::shared_ptr<Subscriber> subscriber = next->second;
    const Event event = std::move(subscriber->pending.front());
    subscriber->pending.pop_front();
    lock.Unlock();
    notifier_.Call(subscriber->listener, event);
    subscriber.reset();
    lock.Lock();
    running_ = {};
    returned_.NotifyAll();
  }
  scheduled_ = false;
}

}  // namespace synod
