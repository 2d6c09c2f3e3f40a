// What a start does with its data directory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "node/group_records.h"
#include "node/identity.h"

namespace synod {

struct Recovery {
  std::unique_ptr<Log> log{};
  Identity identity{};
  std::vector<StoredGroup> groups{};
  bool may_found = false;
};

inline constexpr const char* kCheckpointsName = "checkpoints";
std::string CheckpointDirectory(const std::string& data_dir);

// Null if a start may set a damaged log aside. Otherwise, sentences that say why not and what to
// do. It reads the directory.
std::optional<std::string> WhyNotSetAside(const Options& options, FileSystem& files);

// Opens the log with `open_log` and reads it. If it is damaged and other nodes can make up for it,
// sets it aside and begins a new one, which never founds a cluster.
Result<Recovery> Recover(const Options& options, FileSystem& files, std::uint64_t random,
                         const Reporter& reporter,
                         Function<Result<std::unique_ptr<Log>>()> open_log);

}  // namespace synod
