// Forces a new cluster from what is left of an old one: surviving nodes, or a backup. The node that
// results is the only voter of every group, and no node of the old cluster is heard again. These
// calls block, and need a data directory that no node is using.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "storage/index_store.h"
#include "synod/members.h"

namespace synod {

// What the new cluster starts from.
struct Remains {
  struct Group {
    GroupId id;
    GroupMembers members{};  // The old ones.
    bool held = true;        // If not, no source was a full member: the copy is stale or empty.
    std::uint64_t chosen_instance = 0;

    // The values after `chosen_instance` were accepted and may have been chosen, so they are kept
    // too. Whatever the old cluster chose after this one is lost.
    std::uint64_t kept_instance = 0;
  };

  // A survivor's log, or one that it had set aside.
  struct Source {
    std::string directory{};
    NodeId node{};  // Zero if it cannot be read.
    bool damaged = false;
    Status left_out{};  // Why nothing is taken from it, if so.
  };

  std::string cluster_name;
  NodeId node;  // The first survivor, or the node that made the backup.
  std::uint64_t group_count = 0;
  std::optional<std::chrono::system_clock::time_point> backup_time{};  // When it began.
  std::vector<Group> groups{};                                         // All but destroyed ones.
  std::vector<Source> sources{};                                       // None for a backup.
  std::vector<GroupId> cut_short{};  // The groups in which damage has cost later values.
};

struct ForceNewClusterOptions {
  // Empty keeps the name. Under another name, not even an empty node can take the old cluster for
  // its own.
  std::string cluster_name{};

  // The data directories of further survivors of the cluster, which are only read.
  std::vector<std::string> other_survivors{};

  // `step` is "reading", "checking" or "copying". Called on the calling thread.
  std::function<void(std::string_view step, std::uint64_t done, std::uint64_t total)> on_progress{};

  FileSystem* files = nullptr;  // Null means the real one.
  IndexStoreOpener open_index = LevelDbOpener();
};

// Changes nothing. It merges the survivors, with the logs that were set aside in them, and so fails
// wherever ForceNewClusterFromSurvivor would refuse them.
Result<Remains> InspectSurvivor(const std::string& data_dir,
                                const ForceNewClusterOptions& options = {});

// Reads only the backup's summary.
Result<Remains> InspectBackup(const std::string& backup,
                              const ForceNewClusterOptions& options = {});

// Both check every value and checkpoint that they keep, and return the new cluster's id.
//
// A failure or crash leaves the directory wholly in the old cluster or wholly in the new one.
Result<std::uint64_t> ForceNewClusterFromSurvivor(const std::string& data_dir,
                                                  const ForceNewClusterOptions& options = {});

// `data_dir` must be missing or empty, and becomes that of `node`. The backup is only read.
Result<std::uint64_t> ForceNewClusterFromBackup(const std::string& backup,
                                                const std::string& data_dir, NodeId node,
                                                const ForceNewClusterOptions& options = {});

}  // namespace synod
