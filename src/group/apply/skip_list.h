#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "synod/types.h"

namespace synod {

// The commands that a group skips, and how far this replica has accepted each skip. A new skip is
// first *checked*: the state is found not to hold the command. It is then *honored*: the log
// durably says so. In between nothing may be executed, or else a restart could not tell a state
// that has passed over the command from one that has executed it. Not thread-safe.
class SkipList {
 public:
  // `skipped` is as in Membership, and its first `honored` are honored.
  void Set(const std::vector<Position>& skipped, std::size_t honored) {
    skipped_ = skipped;
    honored_ = honored;
  }

  const std::vector<Position>& skipped() const { return skipped_; }
  std::size_t honored() const { return honored_; }

  // How many, from the first on, the present state machine objects have been checked against.
  std::size_t checked() const { return checked_; }
  void set_checked(std::size_t count) { checked_ = count; }

  bool NeedsCheck() const { return checked_ < skipped_.size(); }
  bool AwaitsHonor() const { return !NeedsCheck() && honored_ < skipped_.size(); }

  std::vector<Position> HonoredSkips() const {
    std::vector<Position> honored = skipped_;
    honored.resize(std::min(honored_, skipped_.size()));
    return honored;
  }

 private:
  std::vector<Position> skipped_;
  std::size_t honored_ = 0;
  std::size_t checked_ = 0;
};

}  // namespace synod
