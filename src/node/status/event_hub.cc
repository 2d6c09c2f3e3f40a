#include "node/status/event_hub.h"

#include <algorithm>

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
  if (event.kind == EventKind::kGroupDestroyed) {
    for (const EventKind kind : {EventKind::kMasterChanged, EventKind::kMembershipChanged,
                                 EventKind::kGroupStopped, EventKind::kStateRestored}) {
      present_.erase({kind, event.group.value()});
    }
    destroyed_.push_back(event.group);
  } else {
    present_[SubjectOf(event)] = event;
  }
  const std::size_t most_pending = 2 * (present_.size() + destroyed_.size()) + 4096;
  for (auto& [id, subscriber] : subscribers_) {
    subscriber->pending.push_back(event);
    if (subscriber->pending.size() > most_pending) Restart(*subscriber);
  }
  if (!subscribers_.empty()) Schedule();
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
  for (const auto& [subject, event] : present_) subscriber.pending.push_back(event);
  for (const GroupId group : destroyed_) {
    subscriber.pending.push_back({.kind = EventKind::kGroupDestroyed, .group = group});
  }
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
