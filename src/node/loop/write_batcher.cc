#include "node/loop/write_batcher.h"

#include <algorithm>
#include <iterator>

#include "base/check.h"
#include "base/text.h"
#include "node/datadir/group_records.h"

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
  TakeRecords(group, output, records_);
  if (output.sync == 0) return;
  AddWaiter({.group = group, .pin = scheduler_.Pin(group), .sync = output.sync, .stored = stored});
}

void WriteBatcher::SaveCheckpoint(GroupId group, const CheckpointRecord& record, Task on_synced) {
  Save(CheckpointAsRecord(group, record));
  AfterSync(group, std::move(on_synced));
}

void WriteBatcher::SaveTrim(GroupId group, InstanceId through) {
  Save({RecordKind::kTrim, group, through, {}});
}

void WriteBatcher::SaveChosen(GroupId group, InstanceId from, std::vector<Value> values,
                              Task on_synced) {
  for (Value& value : values) Save(ChosenRecord(group, from++, std::move(value)));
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
  reads_.push_back({{group, from, last, page_bytes_}, std::move(done)});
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
  log_.Read(range, [this, range, pin = scheduler_.Pin(range.group),
                    done = std::move(request.done)](Result<std::vector<Record>> records) mutable {
    scheduler_.Post(range.group, [this, range, done = std::move(done),
                                  values = ValuesOf(range, std::move(records))]() mutable {
      if (values.status().code() == StatusCode::kCorruption) {
        on_damage_(range.group, range.first, values.status());
      }
      done(std::move(values));
    });
  });
}

}  // namespace synod
