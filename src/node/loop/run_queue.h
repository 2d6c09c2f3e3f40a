#pragma once

#include <algorithm>
#include <cstddef>

#include "group/turn.h"
#include "node/loop/group_list.h"

namespace synod {

// Which groups get a turn in this round, and of what kind. Loop only.
class RunQueue {
 public:
  explicit RunQueue(std::size_t fixed_count)
      : runnable_(fixed_count),
        full_(fixed_count),
        ticked_(fixed_count),
        ticking_(fixed_count),
        ticking_in_turn_(fixed_count) {}

  void Add(GroupId group, Turn turn) {
    runnable_.Add(group);
    if (turn == Turn::kFull) full_.Add(group);
    if (turn == Turn::kTick) ticked_.Add(group);
  }

  // `run(group, turn)` may add more, and returns the group's TickNeed.
  void Drain(const auto& run) {
    runnable_.Drain([&](GroupId group) {
      Turn turn = full_.Remove(group) ? Turn::kFull : Turn::kFast;
      if (ticked_.Remove(group)) turn = Turn::kTick;
      const TickNeed need = run(group, turn);
      if (need == TickNeed::kNext) ticking_.Add(group);
      if (need == TickNeed::kSoon) ticking_in_turn_.Add(group);
    });
  }

  bool needs_ticks() const { return !ticking_.empty() || !ticking_in_turn_.empty(); }

  // Ticking thousands of busy groups every time would leave no time for their values.
  void Tick() {
    const auto tick = [this](GroupId group) { Add(group, Turn::kTick); };
    ticking_.Drain(tick);
    share_ = ticking_in_turn_.size() <= kLeastShare
                 ? kLeastShare
                 : std::max(share_, ticking_in_turn_.size() / kLongestWait);
    ticking_in_turn_.Drain(tick, share_);
  }

 private:
  static constexpr std::size_t kLeastShare = 24;
  static constexpr std::size_t kLongestWait = 25;  // In ticks, roughly.

  GroupList runnable_;
  GroupSet full_;
  GroupSet ticked_;
  GroupList ticking_;
  GroupList ticking_in_turn_;
  std::size_t share_ = kLeastShare;  // It does not shrink with the line, or the last would starve.
};

}  // namespace synod
