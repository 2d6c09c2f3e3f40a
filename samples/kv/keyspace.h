// One group's keys, with their deadlines.
//
// A key has expired once the group's clock has passed its deadline. That clock is the time of the
// last command, so every replica agrees, and it never goes back. The key's rows may stay a while.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "kv/clock.h"
#include "kv/key_count.h"
#include "kv/rows.h"
#include "kv/watches.h"

namespace kv {

// What is stored about a key. `key` points at the caller's.
struct Item {
  std::string_view key;
  std::optional<std::string> value{};  // None if it is missing or has expired.
  Millis deadline = kNever;            // Also if it has expired.

  Millis live_deadline() const { return value ? deadline : kNever; }
};

// What a group keeps in memory between calls. All of it follows from its rows.
struct KeyspaceCache {
  static KeyspaceCache Load(const synod::Keys& rows);

  // No key or watch is due for removal earlier. kNever if there is none.
  Millis NextSweep() const;

  // Makes that exact for keys. It reads only after the first deadline has been withdrawn.
  void FindFirstDeadline(const synod::Keys& rows);

  // None until the group has had a deadline, so that a group without any stays in format 1.
  std::optional<Millis> clock{};

  // No name in Space::kQueue sorts before it. None if the queue is empty.
  std::optional<std::string> queue_start{};
  bool queue_start_is_due = false;  // Some name has its time.

  Watches::Cache watches{};
  KeyCount count{};
};

// For the length of one read or command.
class KeyspaceReader {
 public:
  KeyspaceReader(const synod::Keys& rows, const KeyspaceCache& cache)
      : rows_(rows), cache_(cache) {}

  Millis clock() const { return cache_.clock.value_or(0); }

  Item Find(std::string_view key, Millis now) const;

  // Enough to replace the key. It leaves the value unread.
  Item FindDeadline(std::string_view key) const;

 private:
  const synod::Keys& rows_;
  const KeyspaceCache& cache_;
};

// For the length of one command.
class Keyspace : public KeyspaceReader {
 public:
  Keyspace(synod::Keys& rows, KeyspaceCache& cache)
      : KeyspaceReader(rows, cache), rows_(rows), cache_(cache), watches_(rows, cache.watches) {}

  void SetClock(Millis now);

  // These end the key's watches.
  void Put(const Item& old, std::string value, Millis deadline);
  void SetDeadline(const Item& old, Millis deadline);
  void Remove(const Item& old);

  Watches& watches() { return watches_; }

  // Before the command's first change. The two methods after it need it.
  void BeginTransaction() { transaction_ = {.before = cache_}; }
  void RollBack();
  std::size_t written_value_bytes() const;  // Of the values that it leaves in keys.

  // Removes up to `max_keys` that have expired at `now`.
  void Sweep(Millis now, std::size_t max_keys);

  // Stores a row that only release 1.0 reads. Before a 1.0 node uses a key with a tag, it proposes
  // kSeal to the group of the whole key, again and again until its own replica has that row. It may
  // get its replica from this one's snapshot, and digests cover the row too.
  void Seal();

 private:
  struct Transaction {
    KeyspaceCache before;
    std::map<std::string, std::size_t> value_sizes{};
    std::size_t value_bytes = 0;  // Their sum.
  };

  void CountValue(std::string_view key, std::size_t size);
  void Erase(const Item& old);
  void MoveDeadline(const Item& old, Millis deadline);

  synod::Keys& rows_;
  KeyspaceCache& cache_;
  Watches watches_;
  std::optional<Transaction> transaction_;
};

}  // namespace kv
