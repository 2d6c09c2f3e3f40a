#include "kv/keyspace.h"

#include <utility>

#include "kv/due_rows.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;

constexpr std::string_view kClockRow = "clock";
constexpr std::string_view kSealedRow = "sealed";

}  // namespace

Status Keyspace::Load() {
  const auto clock = shard_->Get(Space::kGroup, kClockRow);
  if (!clock.ok()) return clock.status();
  clock_.reset();
  queue_start_.reset();
  if (clock.value()) {
    clock_ = DecodeTime(*clock.value());
    queue_start_ = TimedName(0, "");
  }
  return watches_.Load();
}

void Keyspace::SetClock(Millis now) {
  if (clock_ ? now == *clock_ : !queue_start_) return;
  clock_ = now;
  shard_->Set(Space::kGroup, kClockRow, EncodeNumber(now));
}

Result<Item> Keyspace::FindDeadline(std::string_view key) const {
  if (!queue_start_) return Item{key};
  const auto row = shard_->Get(Space::kDeadline, key);
  if (!row.ok()) return row.status();
  return Item{.key = key, .deadline = row.value() ? DecodeTime(*row.value()) : kNever};
}

Result<Item> Keyspace::Find(std::string_view key, Millis now) const {
  Result<Item> item = FindDeadline(key);
  if (!item.ok() || (item.value().deadline != kNever && item.value().deadline < now)) return item;
  auto row = shard_->Get(Space::kValue, key);
  if (!row.ok()) return row.status();
  item.value().value = std::move(row).value();
  return item;
}

void Keyspace::Put(const Item& old, std::string value, Millis deadline) {
  shard_->Set(Space::kValue, old.key, std::move(value));
  SetDeadline(old, deadline);
}

void Keyspace::SetDeadline(const Item& old, Millis deadline) {
  watches_.OnWrite(old.key);
  MoveDeadline(old, deadline);
}

void Keyspace::MoveDeadline(const Item& old, Millis deadline) {
  if (deadline == old.deadline) return;
  if (old.deadline != kNever) {
    shard_->Set(Space::kQueue, TimedName(old.deadline, old.key), std::nullopt);
    shard_->Set(Space::kDeadline, old.key, std::nullopt);
  }
  if (deadline == kNever) return;
  const std::string name = TimedName(deadline, old.key);
  shard_->Set(Space::kDeadline, old.key, EncodeNumber(deadline));
  shard_->Set(Space::kQueue, name, "");
  if (!queue_start_ || name < *queue_start_) queue_start_ = ScanStart(name);
}

void Keyspace::Remove(const Item& old) {
  watches_.OnWrite(old.key);
  Erase(old);
}

void Keyspace::Erase(const Item& old) {
  shard_->Set(Space::kValue, old.key, std::nullopt);
  MoveDeadline(old, kNever);
}

void Keyspace::RollBackTo(const Keyspace& before) {
  shard_->RollBack();
  *this = before;
}

Millis Keyspace::earliest() const { return queue_start_ ? DecodeTime(*queue_start_) : kNever; }

Status Keyspace::Sweep(Millis now, std::size_t max_keys) {
  if (!queue_start_ || earliest() >= now) return Status::Ok();
  Result<DueRows> due = FindDueRows(*shard_, Space::kQueue, *queue_start_, now, max_keys);
  if (!due.ok()) return due.status();
  // This is no write to a watcher, for whom the key went when it expired.
  for (const std::string_view name : due.value().names) {
    Erase({.key = name.substr(kNumberBytes), .deadline = DecodeTime(name)});
  }
  queue_start_ = std::move(due.value().next);
  return Status::Ok();
}

void Keyspace::Seal() { shard_->Set(Space::kGroup, kSealedRow, ""); }

}  // namespace kv
