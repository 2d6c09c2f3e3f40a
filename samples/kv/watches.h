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
#include "kv/rows.h"

namespace kv {

// For the length of one command.
class Watches {
 public:
  static constexpr Millis kPeriod = 3'600'000;

  // A row holds it too.
  struct Cache {
    static Cache Load(const synod::Keys& rows);

    // No row lapses earlier. kNever if there is none.
    Millis earliest() const;

    // When the rows of the latest WATCH lapse. Only those and the rows of the period before count.
    Millis latest = 0;

    std::optional<std::string> start{};  // No row sorts before it. None only if there are no rows.
  };

  Watches(synod::Keys& rows, Cache& cache) : rows_(rows), cache_(cache) {}

  // Returns the ticket. `position` and `now` are those of the WATCH.
  std::string Add(std::string_view key, synod::Position position, Millis now);

  bool Holds(std::string_view key, std::string_view ticket) const;
  void OnWrite(std::string_view key);

  // Removes some of the rows that have lapsed at `now`.
  void Sweep(Millis now);

 private:
  void Save();

  synod::Keys& rows_;
  Cache& cache_;
};

}  // namespace kv
