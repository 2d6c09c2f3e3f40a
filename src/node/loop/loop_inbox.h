#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <vector>

#include "base/strand.h"
#include "group/env/scheduler.h"
#include "node/groups/group_table.h"
#include "node/loop/proposal_hold.h"
#include "node/runtime.h"
#include "node/wire/envelope.h"
#include "storage/log.h"

namespace synod {

// How work reaches a loop from other threads. It gathers here, and each round takes all of it.
//
// Thread-safe. Every method that adds work may run a round on the calling thread, so the caller
// must hold no lock that a round takes.
class LoopInbox final : public Scheduler {
 public:
  struct Work {
    struct Posted {
      GroupId group;
      Task task;
      GroupPin pin;
    };

    void Clear();

    std::vector<Envelope> received;
    std::size_t received_bytes = 0;
    std::vector<GroupId> woken;
    std::vector<GroupId> proposing;
    std::vector<GroupId> routing;
    std::vector<GroupId> watched;
    std::vector<Posted> posted;
    std::vector<Task> chores;  // Tasks of no group.
    std::optional<LogUsage> usage;
    bool tick_all = false;
    bool round_owed = false;  // To `proposing` or `routing`, by a WakeBatch.
  };

  // `round` runs one round, and must clear its Work. Frames are dropped while `max_bytes` of them
  // wait. `wake_ups` is the workers', and may be null. The references must outlive the inbox.
  LoopInbox(Executor& executor, WakeBatch* wake_ups, int inline_rounds, const GroupTable& groups,
            const ProposalHold& hold, std::size_t max_bytes, Function<void(Work&)> round);

  GroupPin Pin(GroupId group) const override { return groups_.Pin(group); }
  void Wake(GroupId group) override;
  void WakeToPropose(GroupId group) override;
  void WakeToRoute(GroupId group) override;
  void WakeWatchers(GroupId group) override;
  void Post(GroupId group, Task task) override;

  void PostChore(Task chore);
  void RequestRound();
  void RequestTicks();  // For every group.

  void OnEnvelope(Envelope&& envelope, Lane lane, std::size_t frame_bytes);
  void OnUsage(LogUsage usage);
  void OnSynced(Ticket ticket);
  Ticket synced() const { return synced_; }  // The log's appends are durable through this one.

  // From a round that has lifted the hold. Another round follows if any group wants to propose:
  // one that was turned away (`any_starved`), or one that has called WakeToPropose since.
  void OnHoldLifted(bool any_starved);

  // From a round. Another follows by `due` at the latest.
  void SetTimer(Time now, Time due);

  // Waits for the round under way. No other follows, and later work is dropped. Not from a round.
  void Halt();

 private:
  bool OweRound(Work& work);
  void TakeProposals();

  Executor& executor_;
  WakeBatch* const wake_ups_;
  const GroupTable& groups_;
  const ProposalHold& hold_;
  const std::size_t max_bytes_;

  std::atomic<Ticket> synced_ = 0;
  Time timer_due_ = kNever;  // Of the earliest timer that has yet to fire. Rounds only.
  Strand<Work> strand_;
};

}  // namespace synod
