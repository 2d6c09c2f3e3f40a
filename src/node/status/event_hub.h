#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "base/runtime.h"
#include "group/env/notifier.h"
#include "synod/events.h"

namespace synod {

// Tells listeners the present state and then each change, on one thread. Thread-safe.
class EventHub {
 public:
  EventHub(Executor& executor, const Notifier& notifier)
      : executor_(executor), notifier_(notifier) {}

  void Publish(const Event& event);
  SubscriptionId Subscribe(EventListener listener);

  // With `wait`, returns only once the listener is not running. Then not from a listener.
  void Unsubscribe(SubscriptionId id, bool wait);

  // No listener is called after the one that is running.
  void Halt();

 private:
  // What an event is about. A later one with the same subject replaces it.
  using Subject = std::pair<EventKind, std::uint64_t>;

  struct Subscriber {
    EventListener listener;
    std::deque<Event> pending;
  };

  static Subject SubjectOf(const Event& event);
  void Restart(Subscriber& subscriber) const;
  void Schedule();
  void Deliver();

  Executor& executor_;
  const Notifier& notifier_;

  std::mutex mutex_;
  std::condition_variable returned_;
  std::map<Subject, Event> present_;
  std::deque<GroupId> destroyed_;  // Part of the present state too, but it only grows.
  std::map<SubscriptionId, std::shared_ptr<Subscriber>> subscribers_;
  std::uint64_t last_id_ = 0;
  SubscriptionId running_;
  bool scheduled_ = false;
  bool halted_ = false;
};

}  // namespace synod
