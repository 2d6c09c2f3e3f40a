#pragma once

#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "base/mutex.h"
#include "base/runtime.h"
#include "group/env/event_sink.h"
#include "group/env/notifier.h"
#include "synod/events.h"

namespace synod {

// Tells listeners the present state and then each change, on one thread. Thread-safe.
class EventHub final : public EventSink {
 public:
  EventHub(Executor& executor, const Notifier& notifier)
      : executor_(executor), notifier_(notifier) {}

  void Publish(const Event& event) override;
  SubscriptionId Subscribe(EventListener listener);

  // With `wait`, returns only once the listener is not running, so no listener may call it so.
  void Unsubscribe(SubscriptionId id, bool wait);

  // No listener is called after the one that is running.
  void Halt();

 private:
  // What an event is about. A later one with the same subject replaces it.
  using Subject = std::pair<EventKind, std::uint64_t>;

  // The two events that every group has. They name no group, so that groups can share them.
  struct GroupEvents {
    std::shared_ptr<const Event> master;
    std::shared_ptr<const Event> members;
  };
  struct Subscriber {
    EventListener listener;
    std::deque<Event> pending;
  };

  static Subject SubjectOf(const Event& event);

  // Replaces what is pending for the subscriber with the present state.
  void Restart(Subscriber& subscriber) const SYNOD_REQUIRES(mutex_);
  std::shared_ptr<const Event> Share(Event event) SYNOD_REQUIRES(mutex_);
  void Schedule() SYNOD_REQUIRES(mutex_);
  void Deliver();

  Executor& executor_;
  const Notifier& notifier_;

  Mutex mutex_;
  CondVar returned_;
  std::map<GroupId, GroupEvents> groups_ SYNOD_GUARDED_BY(mutex_);
  std::deque<std::shared_ptr<const Event>> recent_ SYNOD_GUARDED_BY(mutex_);
  std::map<Subject, Event> others_ SYNOD_GUARDED_BY(mutex_);
  std::map<GroupId, EventKind> gone_ SYNOD_GUARDED_BY(mutex_);  // Destroyed, or left.
  std::map<SubscriptionId, std::shared_ptr<Subscriber>> subscribers_ SYNOD_GUARDED_BY(mutex_);
  std::uint64_t last_id_ SYNOD_GUARDED_BY(mutex_) = 0;
  SubscriptionId running_ SYNOD_GUARDED_BY(mutex_);
  bool scheduled_ SYNOD_GUARDED_BY(mutex_) = false;
  bool halted_ SYNOD_GUARDED_BY(mutex_) = false;
};

}  // namespace synod
