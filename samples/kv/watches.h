// Tells whether a key has been written since a WATCH. It is replicated state, so every replica
// judges an EXEC alike, also after a restart or from a snapshot.
//
// WATCH makes sure that the key has a row, and gets a ticket that names this very row. Any write to
// the key removes the row, and a later WATCH makes a different one. So a ticket holds exactly until
// the next write. Watchers share rows, and nothing needs to be logged when a client goes away.
//
// The rows of keys that nobody writes lapse at the end of the next hour, and are then swept.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kv/clock.h"
#include "kv/shard.h"

namespace kv {

class Watches {
 public:
  static constexpr Millis kPeriod = 3'600'000;

  explicit Watches(Shard& shard) : shard_(&shard) {}

  // After the shard has been opened or restored.
  synod::Status Load();

  // Returns the ticket. `position` and `now` are those of the WATCH.
  synod::Result<std::string> Add(std::string_view key, synod::Position position, Millis now);

  synod::Result<bool> Holds(std::string_view key, std::string_view ticket) const;
  void OnWrite(std::string_view key);

  // No row lapses earlier. kNever if there is none.
  Millis earliest() const;

  // Removes some of the rows that have lapsed at `now`.
  synod::Status Sweep(Millis now);

 private:
  void Save();

  Shard* shard_;

  // When the rows of the latest WATCH lapse. Only those and the rows of the period before count.
  Millis latest_ = 0;

  std::optional<std::string> start_;  // No row sorts before it. None only if there are no rows.
};

}  // namespace kv
