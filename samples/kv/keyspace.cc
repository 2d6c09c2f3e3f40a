#include "kv/keyspace.h"

#include <utility>
#include <vector>

#include "kv/placement.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;

constexpr std::string_view kClockRow = "clock";
constexpr std::string_view kSealedRow = "sealed";

Millis DecodeTime(std::string_view bytes) {
  return static_cast<Millis>(DecodeNumber(bytes.substr(0, kNumberBytes)));
}

std::string QueueName(Millis deadline, std::string_view key) {
  return EncodeNumber(deadline).append(key);
}

}  // namespace

Status Keyspace::Load() {
  const auto clock = shard_.Get(Space::kGroup, kClockRow);
  if (!clock.ok()) return clock.status();
  const auto sealed = shard_.Get(Space::kGroup, kSealedRow);
  if (!sealed.ok()) return sealed.status();
  sealed_ = sealed.value().has_value();
  clock_.reset();
  queue_start_.reset();
  if (clock.value()) {
    clock_ = DecodeTime(*clock.value());
    queue_start_ = QueueName(0, "");
  }
  return Status::Ok();
}

void Keyspace::SetClock(Millis now) {
  if (clock_ ? now == *clock_ : !queue_start_) return;
  clock_ = now;
  shard_.Set(Space::kGroup, kClockRow, EncodeNumber(now));
}

Result<Item> Keyspace::FindDeadline(std::string_view key) const {
  if (!queue_start_) return Item{key};
  const auto row = shard_.Get(Space::kDeadline, key);
  if (!row.ok()) return row.status();
  return Item{.key = key, .deadline = row.value() ? DecodeTime(*row.value()) : kNever};
}

Result<Item> Keyspace::Find(std::string_view key, Millis now) const {
  Result<Item> item = FindDeadline(key);
  if (!item.ok() || (item.value().deadline != kNever && item.value().deadline < now)) return item;
  auto row = shard_.Get(Space::kValue, key);
  if (!row.ok()) return row.status();
  item.value().value = std::move(row).value();
  return item;
}

void Keyspace::Put(const Item& old, std::string value, Millis deadline) {
  shard_.Set(Space::kValue, old.key, std::move(value));
  SetDeadline(old, deadline);
}

void Keyspace::SetDeadline(const Item& old, Millis deadline) {
  if (deadline == old.deadline) return;
  if (old.deadline != kNever) {
    shard_.Set(Space::kQueue, QueueName(old.deadline, old.key), std::nullopt);
    shard_.Set(Space::kDeadline, old.key, std::nullopt);
  }
  if (deadline == kNever) return;
  std::string name = QueueName(deadline, old.key);
  shard_.Set(Space::kDeadline, old.key, EncodeNumber(deadline));
  shard_.Set(Space::kQueue, name, "");
  if (!queue_start_ || name < *queue_start_) queue_start_ = std::move(name);
}

void Keyspace::Remove(const Item& old) {
  shard_.Set(Space::kValue, old.key, std::nullopt);
  SetDeadline(old, kNever);
  if (sealed_ && TaggedForAnother(old.key)) shard_.Set(Space::kHome, old.key, "");
}

Millis Keyspace::earliest() const { return queue_start_ ? DecodeTime(*queue_start_) : kNever; }

Status Keyspace::Sweep(Millis now, std::size_t max_keys) {
  if (!queue_start_ || earliest() >= now) return Status::Ok();
  const auto cursor = shard_.Scan(Space::kQueue, *queue_start_);
  if (!cursor.ok()) return cursor.status();
  std::vector<std::string> expired;
  std::optional<std::string> next;
  for (std::size_t bytes = 0; !next;) {
    const Result<Rows> row = cursor.value()->Next(1);
    if (!row.ok()) return row.status();
    if (row.value().empty()) break;
    std::string name = row.value().front().first.substr(Shard::kNameOffset);
    if (DecodeTime(name) >= now || expired.size() >= max_keys || bytes >= kSweepBytes) {
      next = std::move(name);
    } else {
      bytes += name.size();
      expired.push_back(std::move(name));
    }
  }
  for (const std::string_view name : expired) {
    Remove({.key = name.substr(kNumberBytes), .deadline = DecodeTime(name)});
  }
  queue_start_ = std::move(next);
  return Status::Ok();
}

void Keyspace::Seal() {
  if (!std::exchange(sealed_, true)) shard_.Set(Space::kGroup, kSealedRow, "");
}

bool Keyspace::TaggedForAnother(std::string_view key) const {
  return HashedPart(key).size() != key.size() && GroupOfTag(key, group_count_) != group_;
}

Result<bool> Keyspace::Admits(std::string_view key) const {
  if (!sealed_ || !TaggedForAnother(key)) return true;
  for (const Space space : {Space::kHome, Space::kValue}) {
    const auto row = shard_.Get(space, key);
    if (!row.ok()) return row.status();
    if (row.value()) return true;
  }
  return false;
}

}  // namespace kv
