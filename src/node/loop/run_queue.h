#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "group/turn.h"
#include "node/loop/group_list.h"

namespace synod {

// Which groups get a turn in this round, and of what kind. Loop only.
class RunQueue {
 public:
  // A round gives at most `round_ticks` of the ticks that are due. The others follow in the next
  // rounds, so that no heartbeat or value waits while all groups are ticked.
  RunQueue(std::size_t fixed_count, std::size_t round_ticks)
      : round_ticks_(round_ticks),
        runnable_(fixed_count),
        full_(fixed_count),
        ticked_(fixed_count),
        due_(fixed_count),
        ticking_(fixed_count),
        ticking_in_turn_(fixed_count) {}

  void Add(GroupId group, Turn turn) {
    runnable_.Add(group);
    if (turn == Turn::kFull) full_.Add(group);
    if (turn == Turn::kTick) ticked_.Add(group);
  }

  // The group gets a tick in this round, or in one of those that follow at once.
  void AddDueTick(GroupId group) { due_.Add(group); }
  // After AddDueTick for every group. The sweep lasts until all of them have had that tick.
  void BeginSweep() { sweep_left_ = due_.size(); }
  bool sweeping() const { return sweep_left_ > 0; }
  bool has_due_ticks() const { return !due_.empty(); }

  // During Drain: the group whose turn follows the present one, if that is known.
  std::optional<GroupId> next() const { return runnable_.front(); }

  // `run(group, turn)` may add more, and returns the group's TickNeed.
  void Drain(const auto& run) {
    due_.Drain([this](GroupId group) { Add(group, Turn::kTick); }, round_ticks_);
    sweep_left_ -= std::min(sweep_left_, round_ticks_);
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
    const auto tick = [this](GroupId group) { AddDueTick(group); };
    ticking_.Drain(tick);
    share_ = ticking_in_turn_.size() <= kLeastShare
                 ? kLeastShare
                 : std::max(share_, ticking_in_turn_.size() / kLongestWait);
    ticking_in_turn_.Drain(tick, share_);
  }

 private:
  static constexpr std::size_t kLeastShare = 24;
  static constexpr std::size_t kLongestWait = 25;  // In ticks, roughly.

  const std::size_t round_ticks_;
  GroupList runnable_;
  GroupSet full_;
  GroupSet ticked_;
  GroupList due_;
  std::size_t sweep_left_ = 0;  // So many at the front of `due_`.
  GroupList ticking_;
  GroupList ticking_in_turn_;
  std::size_t share_ = kLeastShare;  // It does not shrink with the line, or the last would starve.
};

}  // namespace synod
