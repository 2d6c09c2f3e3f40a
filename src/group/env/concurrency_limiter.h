#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>

#include "synod/function.h"
#include "synod/types.h"

namespace synod {

// Lets a few groups at a time do something costly, first come first served. Loop only.
class ConcurrencyLimiter {
 public:
  // One group's place at the limiter. Unless the limiter is used no more, it must be given up with
  // Renew(false) before it is destroyed.
  class Permit {
   public:
    Permit(ConcurrencyLimiter& limiter, GroupId group) : limiter_(limiter), group_(group) {}
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit() {
      if (in_line()) limiter_.line_.erase(std::ranges::find(limiter_.line_, this));
    }

    // To be called whenever the group is not doing the costly thing. Gives up the place that it
    // last used, and says whether it may start now. If it has to wait, it is run again in its turn.
    bool Renew(bool wanted) {
      if (state_ == State::kInside || (state_ == State::kCalled && !wanted)) {
        state_ = State::kAway;
        limiter_.CallNext();
      }
      if (!wanted || state_ == State::kInLine) return false;
      if (state_ == State::kAway) {
        if (limiter_.free_ == 0) {
          limiter_.line_.push_back(this);
          state_ = State::kInLine;
          return false;
        }
        --limiter_.free_;
      }
      state_ = State::kInside;
      return true;
    }

    // While it is, the group needs no ticks for this.
    bool in_line() const { return state_ == State::kInLine; }

   private:
    friend ConcurrencyLimiter;
    enum class State : std::uint8_t { kAway, kInLine, kCalled, kInside };

    ConcurrencyLimiter& limiter_;
    const GroupId group_;
    State state_ = State::kAway;
  };

  ConcurrencyLimiter(std::size_t places, Function<void(GroupId)> run)
      : free_(places), run_(std::move(run)) {}

 private:
  void CallNext() {
    if (line_.empty()) {
      ++free_;
      return;
    }
    Permit* next = line_.front();
    line_.pop_front();
    next->state_ = Permit::State::kCalled;
    run_(next->group_);
  }

  std::size_t free_;  // Zero while any group is in line.
  std::deque<Permit*> line_;
  Function<void(GroupId)> run_;
};

}  // namespace synod
