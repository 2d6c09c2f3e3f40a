// What a start does with its data directory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "node/datadir/group_records.h"
#include "node/datadir/identity.h"
#include "node/datadir/lineage.h"

namespace synod {

struct Recovery {
  std::unique_ptr<Log> log{};
  Identity identity{};
  std::vector<StoredGroup> groups{};  // Those that the node holds or has held.
  std::string roster{};               // As EncodeRoster, or empty.
  bool may_found = false;
  bool was_set_aside = false;  // The directory has had another log, or is about to.
  FoundDirectory directory{};
  Sightings sightings{};

  // Only if the log is unreadable. Sets it aside, and puts a new one behind `log`. It blocks, and
  // may be called again after a failure.
  Function<Status()> set_aside{};

  // Keeps other processes out of the directory until the unreadable log is set aside.
  std::shared_ptr<std::unique_ptr<File>> lock{};
};

inline constexpr const char* kCheckpointsName = "checkpoints";
std::string CheckpointDirectory(const std::string& data_dir);

// A node that knows of no other may have the only copy, and never gives it up.
bool IsAlone(const Options& options, const Identity& identity);

// Null if a start may set a damaged log aside. Otherwise, sentences that say why not and what to
// do. It reads the directory.
std::optional<std::string> WhyNotSetAside(const Options& options, FileSystem& files);

// Opens the log with `open_log` and reads it. If it is damaged beyond repair and other nodes may
// make up for it, leaves it as it is and returns an empty stand-in, which never founds a cluster.
// The references must outlive the result.
Result<Recovery> Recover(const Options& options, FileSystem& files, std::uint64_t random,
                         const Reporter& reporter,
                         Function<Result<std::unique_ptr<Log>>()> open_log);

}  // namespace synod
