// Whose a data directory is.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "group/env/software_table.h"
#include "instance/membership.h"
#include "storage/log.h"
#include "synod/options.h"

namespace synod {

struct Identity {
  std::string cluster_name;
  NodeId node;  // Zero in a backup.
  DirectoryId directory;
  std::uint64_t group_count = 0;
  std::uint64_t start_count = 0;
  Duration longest_grant{};  // Of the lease grants that may still run. A restart waits.
  Roster roster{};           // The cluster's founders. Empty until this node knows its cluster.
  std::map<NodeId, std::string> addresses{};  // As learned from other nodes.
  // The clusters that this log served before a new cluster was forced. On-disk state machines may
  // still name one.
  std::vector<std::uint64_t> former_clusters{};
  StartId start{};  // Of this process, as in ProtocolSettings. It is stored in the Lineage.
  SoftwareTable::Reports software{};  // Of the other nodes, as they last reported.

  // The node has dropped some replica, which makes this format 2: release 1.0 would take the
  // missing log for damage.
  bool has_departures = false;
};

// The group of the records that are about the node itself.
inline constexpr GroupId kNodeGroup{std::numeric_limits<std::uint64_t>::max()};

// Tells clusters apart whatever their names. Zero for the empty roster.
std::uint64_t ClusterIdOf(const Roster& roster);

// The first members of every fixed group. There are none until the cluster is known.
Membership FoundersOf(const Identity& identity);

// `directory` is for messages.
Result<Identity> ParseIdentity(const std::string& bytes, const std::string& directory);

// Null for a new log. `directory` is for messages.
Result<std::optional<Identity>> LoadIdentity(Log& log, const std::string& directory);

// Checks the stored identity against `options`, or makes one for a new log, and durably counts
// this start.
Result<Identity> ClaimIdentity(Log& log, const Options& options, std::uint64_t random);

Record IdentityRecord(const Identity& identity);

}  // namespace synod
