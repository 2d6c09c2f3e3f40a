#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "group/env/group_log.h"
#include "group/env/scheduler.h"
#include "group/env/services.h"
#include "node/datadir/group_records.h"
#include "node/datadir/log_ids.h"
#include "storage/log.h"

namespace synod {

// Gathers what all groups store in one round into one append to the log, and remembers who waits
// for its sync. Reads start after that append, so they see the round's writes. Loop only.
class WriteBatcher final : public GroupLog {
 public:
  // A group that waits for an append to be synced.
  struct Waiter {
    GroupId group;
    GroupPin pin;
    Task task{};  // To run after the sync. If null, the next two go to Group::OnSynced.
    std::uint64_t sync = 0;
    InstanceId stored = 0;
    Ticket ticket = 0;  // Zero until the append.
  };

  // Runs in the group's turn, before the reader hears of the damage.
  using OnDamage = Function<void(GroupId, InstanceId, const Status&)>;

  // A page has `page_bytes`, or one value. The references must outlive the batcher.
  WriteBatcher(Log& log, Scheduler& scheduler, const Services& services, std::size_t page_bytes,
               OnDamage on_damage)
      : log_(log),
        scheduler_(scheduler),
        services_(services),
        page_bytes_(page_bytes),
        on_damage_(std::move(on_damage)) {}

  void SaveOutput(GroupId group, Output& output, InstanceId stored) override;
  void SaveCheckpoint(GroupId group, const CheckpointRecord& record, Task on_synced) override;
  void SaveTrim(GroupId group, InstanceId through) override;
  void SaveChosen(GroupId group, InstanceId from, std::vector<Value> values,
                  Task on_synced) override;
  void SaveBase(GroupId group, const Mark& mark) override;
  void SaveVetting(GroupId group, Vetting vetting, Task on_synced) override;
  void SaveStateRecord(GroupId group, const StateRecord& record, Task on_synced) override;
  void SaveDeparture(GroupId group, const Membership& last, MachineFiles files) override;
  void ReadPage(GroupId group, InstanceId from, InstanceId last, PageDone done) override;

  LogIds& log_ids() { return log_ids_; }
  const LogIds& log_ids() const { return log_ids_; }

  // What SaveDeparture has stored since the last call.
  std::vector<std::pair<GroupId, Departure>> TakeDepartures() {
    return std::exchange(departures_, {});
  }

  // One of the node's own records. It asks for no sync.
  void Save(Record record) { records_.push_back(std::move(record)); }

  // At the end of a round. Returns the append's ticket if it is to be synced.
  std::optional<Ticket> Append();
  void StartReads();  // After Append.

  // Whether any group waits for an append after `synced`, and none for an earlier one.
  bool WaitsBeyond(Ticket synced) const {
    return !waiters_.empty() && waiters_.front().ticket > synced;
  }
  bool has_waiters() const { return !waiters_.empty(); }

  // At the start of a round. Calls `wake` with each Waiter whose append is synced, in order.
  void TakeSynced(Ticket synced, Time now, const auto& wake) {
    MeasureSyncs(synced, now);
    for (; !waiters_.empty() && waiters_.front().ticket <= synced; waiters_.pop_front()) {
      wake(waiters_.front());
    }
  }

 private:
  struct PageRequest {
    GroupId group;
    EntryRange range;
    PageDone done;
  };

  void AddWaiter(Waiter waiter);
  void MapToLog(GroupId group, std::size_t from);
  void AfterSync(GroupId group, Task task);
  void MeasureSyncs(Ticket synced, Time now);
  void StartRead(PageRequest request);

  Log& log_;
  Scheduler& scheduler_;
  const Services& services_;
  const std::size_t page_bytes_;
  OnDamage on_damage_;

  LogIds log_ids_;
  std::vector<std::pair<GroupId, Departure>> departures_;
  std::vector<Record> records_;                // Of this round.
  std::vector<PageRequest> reads_;             // Likewise.
  std::deque<Waiter> waiters_;                 // In the order of their tickets.
  std::size_t new_waiters_ = 0;                // How many of `waiters_` came in this round.
  std::deque<std::pair<Ticket, Time>> timed_;  // When unsynced appends began. Only for metrics.
};

}  // namespace synod
