#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "synod/options.h"

namespace synod {

// The settings that can change while groups read them. Each field stands alone.
struct LiveSettings {
  LiveSettings(const Limits& limits, std::uint64_t retain) { Set(limits, retain); }

  void Set(const Limits& limits, std::uint64_t retain) {
    max_value_bytes = limits.max_value_bytes;
    max_in_flight_bytes = limits.max_in_flight_bytes;
    max_waiters = limits.max_waiters;
    max_wait = limits.max_wait;
    retain_bytes = retain;
  }

  std::atomic<std::size_t> max_value_bytes;
  std::atomic<std::size_t> max_in_flight_bytes;
  std::atomic<std::size_t> max_waiters;
  std::atomic<std::chrono::milliseconds> max_wait;
  std::atomic<std::uint64_t> retain_bytes;
};

}  // namespace synod
