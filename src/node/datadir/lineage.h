// The history of a data directory, by which an old copy of it is told from the directory itself.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "instance/types.h"
#include "node/datadir/identity.h"
#include "storage/log.h"

namespace synod {

// A point that a directory has durably reached. A copy restarts with the very count that its peers
// expect, so the start's id is part of it.
struct Sighting {
  DirectoryId directory{};
  std::uint64_t start_count = 0;
  StartId start{};
  std::uint64_t progress = 0;  // Rises through all starts: see ProgressStamper.

  friend bool operator==(const Sighting&, const Sighting&) = default;
};

struct Lineage {
  struct Start {
    std::uint64_t count = 0;
    StartId id;
    std::uint64_t progress = 0;  // With which the start began.
  };

  // False if `sighting` is of this directory and not in its past.
  bool Includes(const Sighting& sighting) const;

  DirectoryId directory;

  // In order, up to the present one. Of those since the first, only some are missing that left the
  // progress as it was. No peer remembers such a start: see ProgressStamper.
  std::vector<Start> starts{};
  std::uint64_t progress = 0;
  std::uint64_t fingerprint = 0;  // Where the directory was when it was last confirmed.

  // If the cluster began with this directory: when, in microseconds since 1970. Zero if that was
  // under release 1.0, or if the cluster was forced.
  std::int64_t founded_at = 0;

  std::string old_copy{};  // Why the directory is known to be an old copy, if it is.
  std::string fork{};      // Likewise, why it belongs to a history that has met another.
};

// What a node remembers of the directories of other nodes, oldest first.
using Sightings = std::vector<std::pair<NodeId, Sighting>>;

// Loads the lineage, or begins one at `fingerprint`, and durably adds the start of `identity`.
Result<Lineage> ClaimLineage(Log& log, const Identity& identity, std::uint64_t fingerprint);
Result<Sightings> LoadSightings(Log& log);

Record LineageRecord(const Lineage& lineage);  // All but the progress.
Record ProgressRecord(const Lineage& lineage);
Record SightingsRecord(const Sightings& sightings);

// What a start has found out about the data directory itself.
struct FoundDirectory {
  Lineage lineage{};
  std::uint64_t fingerprint = 0;
  Status unreadable{};  // Why the log cannot be opened. The lineage is then that of the next log.
};

}  // namespace synod
