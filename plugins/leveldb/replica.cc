#include "replica.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace synod::ldb {
namespace {

// Replicas must agree on it.
constexpr int kTimersPerWakeUp = 256;

// The first name after those of all the keys that start with `prefix`.
std::string EndOfPrefix(std::string_view prefix) {
  std::string end = NameOfKey(prefix);
  while (end.ends_with('\xff')) end.pop_back();  // An escape, or a byte below it, stays.
  if (end.empty()) return {kTimerRows};
  ++end.back();
  return end;
}

}  // namespace

void Replica::Bind(LevelDbStateMachine& machine, std::shared_ptr<Database> database,
                   GroupId group) {
  machine.replica_ = std::make_unique<Replica>(machine, std::move(database), group);
}

void Replica::Forget() {
  timers_.Forget();
  loaded_ = false;
}

Status Replica::Lend(const std::function<Status()>& use) {
  if (lent_) return use();
  if (Status whole = shard_.CheckWhole(); !whole.ok()) return whole;
  failure_ = Status::Ok();
  lent_ = true;
  Status used;
  try {
    if (!loaded_) machine_.Load(*this);
    Check(failure_);
    loaded_ = true;
    used = use();
  } catch (...) {
    lent_ = false;
    if (failure_.ok()) throw;
  }
  lent_ = false;
  return failure_.ok() ? used : failure_;
}

void Replica::Check(const Status& status) const {
  if (status.ok()) return;
  if (failure_.ok()) failure_ = status;
  throw std::runtime_error(status.ToString());
}

Status Replica::Execute(Position position, const std::function<Status(Keys&)>& change) {
  if (lent_) throw std::logic_error("Execute was called within another call");
  if (shard_.full()) {
    if (Status flushed = shard_.Flush(); !flushed.ok()) return flushed;
  }
  try {
    if (Status changed = Lend([&] { return change(*this); }); !changed.ok()) {
      Undo();
      return changed;
    }
    shard_.Commit(position);
  } catch (...) {
    Undo();
    throw;
  }
  // Many groups may be in mid-instance at once. A failure here shows in the next call.
  if (shard_.full()) static_cast<void>(shard_.Flush());
  return Status::Ok();
}

void Replica::Undo() {
  shard_.Abort();
  Forget();
}

Status Replica::Inspect(const std::function<void(const Keys&)>& read) {
  return Lend([&] {
    read(*this);
    return Status::Ok();
  });
}

// After a failure it asks for a wake-up at once, which is tried until the disk works.
std::optional<Timers::Time> Replica::NextWakeUp() {
  const Result<std::optional<Timers::Timer>> first = timers_.First();
  if (!first.ok()) return Timers::Time{};
  const std::optional<Timers::Timer>& timer = first.value();
  return timer ? std::optional(timer->time) : std::nullopt;
}

Status Replica::RunTimers(const Command& command) {
  for (int i = 0; i < kTimersPerWakeUp; ++i) {
    const Result<std::optional<Timers::Timer>> first = timers_.First();
    if (!first.ok()) return first.status();
    const std::optional<Timers::Timer>& timer = first.value();
    if (!timer || timer->time > command.time) break;
    CancelTimer(timer->name);
    shard_.SetSavepoint();
    if (Status ran = machine_.OnTimer(command, timer->name, *this); !ran.ok()) return ran;
  }
  return Status::Ok();
}

std::optional<std::string> Replica::Get(std::string_view key) const {
  Result<std::optional<std::string>> value = shard_.Get(NameOfKey(key));
  Check(value.status());
  return std::move(value).value();
}

void Replica::Scan(std::string_view prefix, std::string_view from, const Visitor& visit) const {
  const auto visit_row = [&](std::string_view name, std::string_view value) {
    return visit(KeyOfName(name), value);
  };
  Check(shard_.Scan(NameOfKey(std::max(prefix, from)), EndOfPrefix(prefix), visit_row));
}

void Replica::Put(std::string_view key, std::string value) {
  if (key.size() + value.size() > kMaxRowBytes) {
    throw std::length_error("a key and its value may have 1 GiB together");
  }
  shard_.Set(NameOfKey(key), std::move(value));
}

void Replica::Delete(std::string_view key) { shard_.Set(NameOfKey(key), std::nullopt); }

void Replica::SetTimer(std::string_view name, Timers::Time time) {
  if (name.size() > kMaxRowBytes) throw std::length_error("a timer's name may have 1 GiB");
  Check(timers_.Set(name, time));
}

void Replica::CancelTimer(std::string_view name) { Check(timers_.Set(name, std::nullopt)); }

void Replica::RollBack() {
  shard_.RollBack();
  timers_.Forget();
}

}  // namespace synod::ldb
