// One group's keys, with their deadlines.
//
// A key has expired once the group's clock has passed its deadline. That clock is the time of the
// last command, so every replica agrees, and it never goes back. The key's rows may stay a while.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "kv/clock.h"
#include "kv/shard.h"
#include "kv/watches.h"

namespace kv {

// What is stored about a key. `key` points at the caller's.
struct Item {
  std::string_view key;
  std::optional<std::string> value{};  // None if it is missing or has expired.
  Millis deadline = kNever;            // Also if it has expired.

  Millis live_deadline() const { return value ? deadline : kNever; }
};

// Methods that return nothing change only memory and cannot fail. The object is small: a copy
// refers to the same rows.
class Keyspace {
 public:
  explicit Keyspace(Shard& shard) : shard_(&shard), watches_(shard) {}

  // After the shard has been opened or restored.
  synod::Status Load();

  // Zero until the group has had a deadline, so that a group without any stays in format 1.
  Millis clock() const { return clock_.value_or(0); }
  void SetClock(Millis now);

  synod::Result<Item> Find(std::string_view key, Millis now) const;

  // Enough to replace the key. It leaves the value unread.
  synod::Result<Item> FindDeadline(std::string_view key) const;

  // These end the key's watches.
  void Put(const Item& old, std::string value, Millis deadline);
  void SetDeadline(const Item& old, Millis deadline);
  void Remove(const Item& old);

  Watches& watches() { return watches_; }

  // Undoes all that the running command has changed. `before` is a copy from its start.
  void RollBackTo(const Keyspace& before);
  std::size_t staged_value_bytes() const { return shard_->staged_value_bytes(); }

  // No deadline is earlier. kNever if there is none.
  Millis earliest() const;

  // Removes up to `max_keys` that have expired at `now`, and makes earliest() exact.
  synod::Status Sweep(Millis now, std::size_t max_keys);

  // Stores a row that only release 1.0 reads. Before a 1.0 node uses a key with a tag, it proposes
  // kSeal to the group of the whole key, again and again until its own replica has that row. It may
  // get its replica from this one's snapshot, and digests cover the row too.
  void Seal();

 private:
  void Erase(const Item& old);
  void MoveDeadline(const Item& old, Millis deadline);

  Shard* shard_;
  Watches watches_;
  std::optional<Millis> clock_;

  // No name in Space::kQueue sorts before it. None if the queue is empty.
  std::optional<std::string> queue_start_;
};

}  // namespace kv
