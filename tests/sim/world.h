#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/runtime.h"
#include "base/text.h"
#include "sim/random.h"

namespace synod::sim {

// How often each fault and each outcome happened.
using Totals = std::map<std::string, std::uint64_t, std::less<>>;

// True time, the events to come, the randomness and the trace of one run.
class World {
 public:
  World(std::uint64_t seed, bool print_trace) : random_(seed), printing_(print_trace) {}

  Duration now() const { return now_; }
  Random& random() { return random_; }

  void Schedule(Duration delay, Task task) { Add(delay, std::move(task), /*alone=*/false); }

  // For an event that may end or pause a process: it runs with no other task under way.
  void ScheduleAlone(Duration delay, Task task) { Add(delay, std::move(task), /*alone=*/true); }

  // Runs other events inside the present one, which thus takes time. It takes less if an event must
  // run alone, and more if one inside it takes longer.
  void Elapse(Duration duration);

  // Runs the next event. If there is none by `limit`, moves the time there and returns false.
  bool Step(Duration limit);
  std::uint64_t steps() const { return steps_; }

  // Two runs with the same hash did the same things at the same times. Printing does not change it.
  std::uint64_t trace_hash() const { return trace_hash_; }
  void Mix(std::uint64_t fact);
  bool printing() const { return printing_; }
  void Print(const auto&... parts) const {
    if (printing_) PrintLine(Text(parts...));
  }

  void Count(std::string_view what);
  const Totals& totals() const { return totals_; }

 private:
  struct Event {
    Duration time;
    std::uint64_t order;
    std::size_t slot;
    bool alone;

    friend auto operator<=>(const Event&, const Event&) = default;
  };

  void Add(Duration delay, Task task, bool alone);
  void PrintLine(const std::string& line) const;

  Random random_;
  const bool printing_;
  Duration now_{};
  std::vector<Event> heap_;
  std::vector<Task> slots_;
  std::vector<std::size_t> free_slots_;
  std::uint64_t scheduled_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t trace_hash_ = 0;
  Totals totals_;
};

}  // namespace synod::sim
