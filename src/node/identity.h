// Whose a data directory is.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/time.h"
#include "storage/log.h"
#include "synod/options.h"

namespace synod {

// Drawn when a data directory is made, so that a wiped node differs from its former self. Not zero.
using DirectoryId = Id<struct DirectoryIdTag>;

using Roster = std::map<NodeId, DirectoryId>;

struct Identity {
  std::string cluster_name;
  NodeId node;
  DirectoryId directory;
  std::uint64_t group_count = 0;
  std::uint64_t start_count = 0;
  Duration longest_pledge{};  // Of those that may still run. A restart waits them out.
  Roster roster;              // The founding members. Empty until they have all met.
};

// Checks the stored identity against `options`, or makes one for a new log, and durably counts
// this start.
Result<Identity> ClaimIdentity(Log& log, const Options& options, std::uint64_t random);

Record IdentityRecord(const Identity& identity);

}  // namespace synod
