// A group's timers, as rows of its shard. Times are nanoseconds since 1970, in 8 bytes.
//
//   'o' 'd' name        its time
//   'o' 'q' time name   nothing
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "shard.h"

namespace synod::ldb {

class Timers {
 public:
  using Time = std::chrono::system_clock::time_point;

  struct Timer {
    Time time;
    std::string name;
  };

  explicit Timers(Shard& shard) : shard_(shard) {}

  // After the rows have changed other than through this object.
  void Forget();

  // No time cancels the timer.
  Status Set(std::string_view name, std::optional<Time> time);

  // The earliest, if there is one. It reads nothing unless that has changed.
  Result<std::optional<Timer>> First();

 private:
  Shard& shard_;

  // No row of the queue sorts before this name. A scan from there is spared the tombstones of the
  // timers that have run. None if the queue is empty.
  std::optional<std::string> start_ = "";
  bool exact_ = false;  // `start_` is the first row.
};

}  // namespace synod::ldb
