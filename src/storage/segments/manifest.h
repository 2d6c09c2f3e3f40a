// The list of a log's live segments.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "synod/status.h"

namespace synod::storage {

struct Segment {
  std::uint64_t sequence = 0;
  std::uint64_t size = 0;  // The end of its last write if closed, else what was allocated.
  bool closed = false;

  // Where its last write begins, if that is known to be a seal: a write without records.
  std::optional<std::uint64_t> seal{};
};

struct Manifest {
  std::uint64_t salt = 0;
  std::uint64_t next_sequence = 1;  // No sequence that was ever listed is used again.
  std::vector<Segment> segments{};  // In order. At most the last two are open.
  bool clean = false;               // The log was closed.
};

std::string EncodeManifest(const Manifest& manifest);

// Fails with Corruption or Unsupported. `path` is for the message.
Result<Manifest> DecodeManifest(std::string_view bytes, const std::string& path);

}  // namespace synod::storage
