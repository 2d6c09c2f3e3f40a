#include "kv/keyspace.h"

#include <algorithm>
#include <utility>

#include "kv/due_rows.h"

namespace kv {
namespace {

constexpr std::string_view kClockRow = "clock";
constexpr std::string_view kSealedRow = "sealed";

}  // namespace

KeyspaceCache KeyspaceCache::Load(const synod::Keys& rows) {
  KeyspaceCache cache{.watches = Watches::Cache::Load(rows)};
  if (const std::optional<std::string> clock = rows.Get(Row(Space::kGroup, kClockRow))) {
    cache.clock = DecodeTime(*clock);
    cache.queue_start = TimedName(0, "");
  }
  return cache;
}

void KeyspaceCache::FindFirstDeadline(const synod::Keys& rows) {
  if (!queue_start || queue_start_is_due) return;
  queue_start = FindDueRows(rows, Space::kQueue, *queue_start, 0, /*max_rows=*/0).next;
  queue_start_is_due = true;
}

Millis KeyspaceCache::NextSweep() const {
  const Millis watch = watches.earliest();
  if (!queue_start) return watch;
  return watch == kNever ? DecodeTime(*queue_start) : std::min(watch, DecodeTime(*queue_start));
}

Item KeyspaceReader::FindDeadline(std::string_view key) const {
  if (!cache_.queue_start) return {key};
  const std::optional<std::string> row = rows_.Get(Row(Space::kDeadline, key));
  return {.key = key, .deadline = row ? DecodeTime(*row) : kNever};
}

Item KeyspaceReader::Find(std::string_view key, Millis now) const {
  Item item = FindDeadline(key);
  if (item.deadline == kNever || item.deadline >= now) {
    item.value = rows_.Get(Row(Space::kValue, key));
  }
  return item;
}

void Keyspace::SetClock(Millis now) {
  if (cache_.clock ? now == *cache_.clock : !cache_.queue_start) return;
  cache_.clock = now;
  rows_.Put(Row(Space::kGroup, kClockRow), EncodeNumber(now));
}

void Keyspace::Put(const Item& old, std::string value, Millis deadline) {
  CountValue(old.key, value.size());
  cache_.count.BeforeWrite(rows_, old.key, /*will_exist=*/true);
  rows_.Put(Row(Space::kValue, old.key), std::move(value));
  SetDeadline(old, deadline);
}

void Keyspace::SetDeadline(const Item& old, Millis deadline) {
  watches_.OnWrite(old.key);
  MoveDeadline(old, deadline);
}

void Keyspace::MoveDeadline(const Item& old, Millis deadline) {
  if (deadline == old.deadline) return;
  std::optional<std::string>& start = cache_.queue_start;
  if (old.deadline != kNever) {
    rows_.Delete(Row(Space::kQueue, TimedName(old.deadline, old.key)));
    rows_.Delete(Row(Space::kDeadline, old.key));
    if (start && DecodeTime(*start) == old.deadline) cache_.queue_start_is_due = false;
  }
  if (deadline == kNever) return;
  const std::string name = TimedName(deadline, old.key);
  rows_.Put(Row(Space::kDeadline, old.key), EncodeNumber(deadline));
  rows_.Put(Row(Space::kQueue, name), "");
  if (start && name >= *start) return;
  start = ScanStart(name);
  cache_.queue_start_is_due = true;
}

void Keyspace::Remove(const Item& old) {
  watches_.OnWrite(old.key);
  Erase(old);
}

void Keyspace::Erase(const Item& old) {
  CountValue(old.key, 0);
  cache_.count.BeforeWrite(rows_, old.key, /*will_exist=*/false);
  rows_.Delete(Row(Space::kValue, old.key));
  MoveDeadline(old, kNever);
}

void Keyspace::CountValue(std::string_view key, std::size_t size) {
  if (!transaction_) return;
  transaction_->value_bytes += size;
  transaction_->value_bytes -= std::exchange(transaction_->value_sizes[std::string(key)], size);
}

std::size_t Keyspace::written_value_bytes() const { return transaction_.value().value_bytes; }

void Keyspace::RollBack() {
  rows_.RollBack();
  cache_ = transaction_.value().before;
  transaction_.reset();
}

void Keyspace::Sweep(Millis now, std::size_t max_keys) {
  if (!cache_.queue_start || DecodeTime(*cache_.queue_start) >= now) return;
  DueRows due = FindDueRows(rows_, Space::kQueue, *cache_.queue_start, now, max_keys);
  // This is no write to a watcher, for whom the key went when it expired.
  for (const std::string_view name : due.names) {
    Erase({.key = name.substr(kNumberBytes), .deadline = DecodeTime(name)});
  }
  cache_.queue_start = std::move(due.next);
  cache_.queue_start_is_due = true;
}

void Keyspace::Seal() { rows_.Put(Row(Space::kGroup, kSealedRow), ""); }

}  // namespace kv
