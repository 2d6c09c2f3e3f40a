#pragma once

#include <algorithm>

#include "base/time.h"

namespace synod {

// The wait before another try. It doubles with each failure, up to a limit.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest) {}

  // Counts one more failure, and returns how long to wait after it.
  Duration Next() { return wait_ = std::min(std::max(2 * wait_, first_), longest_); }

  // The next wait will be the shortest again.
  void Reset() { wait_ = {}; }

  // What Next last returned. Zero after Reset.
  Duration last() const { return wait_; }

 private:
  Duration first_;
  Duration longest_;
  Duration wait_{};
};

}  // namespace synod
