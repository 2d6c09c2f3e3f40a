// The file that lists what a checkpoint holds. docs/checkpoint-format.md gives the bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "group/format/apply_state.h"
#include "synod/status.h"

namespace synod {

struct CheckpointManifest {
  struct Extent {
    std::uint64_t file = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };
  struct Machine {
    Position position;  // Of its last command. An on-disk one may be ahead of the checkpoint.
    bool on_disk = false;
    bool saved = false;  // If not, it has only promised that its own files are durable.
    std::map<std::string, std::vector<Extent>, std::less<>> parts{};
  };
  struct File {
    std::uint64_t size = 0;
    std::vector<std::uint64_t> hashes{};  // Of each block.
  };

  GroupId group;
  std::uint64_t block_bytes = 0;
  std::vector<ApplyState> apply_states;  // The replay points, and last the checkpoint's own.
  std::map<Smid, Machine> machines;
  std::vector<File> files;
  std::vector<Position> skipped{};  // The skipped commands that its state is known not to hold.
};

Value EncodeManifest(const CheckpointManifest& manifest);

// Fails with Corruption or Unsupported. Whatever it returns is consistent in itself.
Result<CheckpointManifest> DecodeManifest(std::string_view bytes);

}  // namespace synod
