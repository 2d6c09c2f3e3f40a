#pragma once

#include "synod/events.h"

namespace synod {

// Takes events for the node's listeners. Thread-safe.
class EventSink {
 public:
  virtual ~EventSink() = default;

  virtual void Publish(const Event& event) = 0;
};

}  // namespace synod
