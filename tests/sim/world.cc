#include "sim/world.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/bytes.h"

namespace synod::sim {

void World::Add(Duration delay, Task task, bool alone) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  slots_[free_slots_.back()] = std::move(task);
  heap_.push_back({now_ + delay, ++scheduled_, free_slots_.back(), alone});
  free_slots_.pop_back();
  std::ranges::push_heap(heap_, std::greater<>());
}

void World::Elapse(Duration duration) {
  const Duration end = now_ + duration;
  while (heap_.empty() || !heap_.front().alone || heap_.front().time > end) {
    if (!Step(end)) return;
  }
}

bool World::Step(Duration limit) {
  if (heap_.empty() || heap_.front().time > limit) {
    now_ = std::max(now_, limit);
    return false;
  }
  std::ranges::pop_heap(heap_, std::greater<>());
  const Event event = heap_.back();
  heap_.pop_back();
  Task task = std::move(slots_[event.slot]);
  free_slots_.push_back(event.slot);
  now_ = event.time;
  ++steps_;
  Mix(now_.count());
  task();
  return true;
}

void World::Mix(std::uint64_t fact) { trace_hash_ = HashNumber(fact, trace_hash_); }

void World::Count(std::string_view what) {
  const auto total = totals_.find(what);
  if (total == totals_.end()) {
    totals_.emplace(what, 1);
  } else {
    ++total->second;
  }
}

void World::PrintLine(const std::string& line) const {
  std::printf("%11.6f %s\n", std::chrono::duration<double>(now_).count(), line.c_str());
  std::fflush(stdout);  // The next step may abort.
}

}  // namespace synod::sim
