#include "node/loop/write_batcher.h"

#include <algorithm>
#include <iterator>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

// A page of many tiny values would otherwise be mostly bookkeeping, in memory and on the wire.
constexpr InstanceId kMaxPageInstances = 8192;

Result<std::vector<Value>> ValuesOf(const EntryRange& range, Result<std::vector<Record>> records) {
  if (!records.ok()) return records.status();
  if (records.value().empty()) {
    return Error(StatusCode::kCorruption, "instance ", range.first, " is missing from the log");
  }
  std::vector<Value> values;
  values.reserve(records.value().size());
  for (Record& record : records.value()) values.push_back(std::move(record.value));
  return values;
}

}  // namespace

void WriteBatcher::SaveOutput(GroupId group, Output& output, InstanceId stored) {
  const std::size_t from = records_.size();
  TakeRecords(group, output, records_);
  if (!log_ids_.empty()) MapToLog(group, from);
  if (output.sync == 0) return;
  AddWaiter({.group = group, .pin = scheduler_.Pin(group), .sync = output.sync, .stored = stored});
}

void WriteBatcher::MapToLog(GroupId group, std::size_t from) {
  for (; from < records_.size(); ++from) {
    if (records_[from].kind != RecordKind::kState) records_[from].group = log_ids_.OwnLogOf(group);
  }
}

// Each version of a group's members is left only once, so no two logs get the same id.
void WriteBatcher::SaveDeparture(GroupId group, const Membership& last, MachineFiles files) {
  const GroupId log{kFirstLaterLog.value() + 1 + (HashNumber(last.version, group.value()) >> 3)};
  const Departure departure{last.version, log, log_ids_.OwnLogOf(group), files};
  AddDepartureRecords(group, last, departure, records_);
  log_ids_.Set(group, log);
  departures_.emplace_back(group, departure);
}

void WriteBatcher::SaveCheckpoint(GroupId group, const CheckpointRecord& record, Task on_synced) {
  Save(CheckpointAsRecord(group, record));
  AfterSync(group, std::move(on_synced));
}

void WriteBatcher::SaveTrim(GroupId group, InstanceId through) {
  Save({RecordKind::kTrim, log_ids_.OwnLogOf(group), through, {}});
}

void WriteBatcher::SaveChosen(GroupId group, InstanceId from, std::vector<Value> values,
                              Task on_synced) {
  for (Value& value : values)
    Save(ChosenRecord(log_ids_.OwnLogOf(group), from++, std::move(value)));
  AfterSync(group, std::move(on_synced));
}

void WriteBatcher::SaveBase(GroupId group, const Mark& mark) { Save(BaseRecord(group, mark)); }

void WriteBatcher::SaveVetting(GroupId group, Vetting vetting, Task on_synced) {
  Save(VettingRecord(group, vetting));
  if (on_synced) AfterSync(group, std::move(on_synced));
}

void WriteBatcher::SaveStateRecord(GroupId group, const StateRecord& record, Task on_synced) {
  Save(StateAsRecord(group, record));
  AfterSync(group, std::move(on_synced));
}

void WriteBatcher::ReadPage(GroupId group, InstanceId from, InstanceId last, PageDone done) {
  last = std::min(last, from + kMaxPageInstances - 1);
  reads_.push_back({group, {log_ids_.OwnLogOf(group), from, last, page_bytes_}, std::move(done)});
}

void WriteBatcher::AfterSync(GroupId group, Task task) {
  SYNOD_CHECK(task);
  AddWaiter({group, scheduler_.Pin(group), std::move(task)});
}

void WriteBatcher::AddWaiter(Waiter waiter) {
  waiters_.push_back(std::move(waiter));
  ++new_waiters_;
}

std::optional<Ticket> WriteBatcher::Append() {
  const bool sync = new_waiters_ > 0;
  SYNOD_CHECK(!sync || !records_.empty());  // Or its waiters would get no ticket.
  if (records_.empty()) return std::nullopt;
  const bool timed = sync && services_.meter.on();
  const Time began = timed ? services_.clock.Now() : Time{};
  const Ticket ticket = log_.Append(
      {std::make_move_iterator(records_.begin()), std::make_move_iterator(records_.end())}, sync);
  records_.clear();
  if (timed) timed_.emplace_back(ticket, began);
  for (auto waiter = waiters_.rbegin(); new_waiters_ > 0; --new_waiters_, ++waiter) {
    waiter->ticket = ticket;
  }
  return sync ? std::optional(ticket) : std::nullopt;
}

void WriteBatcher::MeasureSyncs(Ticket synced, Time now) {
  SYNOD_CHECK(new_waiters_ == 0);  // One without a ticket would pass for synced.
  for (; !timed_.empty() && timed_.front().first <= synced; timed_.pop_front()) {
    services_.meter.Record(Series::kSyncStage, now - timed_.front().second);
  }
}

void WriteBatcher::StartReads() {
  SYNOD_CHECK(records_.empty());
  for (PageRequest& request : reads_) StartRead(std::move(request));
  reads_.clear();
}

void WriteBatcher::StartRead(PageRequest request) {
  const EntryRange range = request.range;
  const GroupId group = request.group;
  log_.Read(range, [this, group, range, pin = scheduler_.Pin(group),
                    done = std::move(request.done)](Result<std::vector<Record>> records) mutable {
    scheduler_.Post(group, [this, group, range, done = std::move(done),
                            values = ValuesOf(range, std::move(records))]() mutable {
      if (values.status().code() == StatusCode::kCorruption) {
        on_damage_(group, range.first, values.status());
      }
      done(std::move(values));
    });
  });
}

}  // namespace synod
