// What a read asks of one group, and what it learns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kv/clock.h"
#include "kv/record.h"
#include "synod/status.h"

namespace kv {

enum class Probe : std::uint8_t {
  kValue,
  kExists,
  kLength,
  kTtl,
  kPttl,
  kStays,  // 1 if the key stays in this group, whatever its tag. See placement.h.
};

struct Question {
  Probe probe;
  std::string key;
};

// Without a limit, a read ends with the value that takes those it has looked at past this size.
inline constexpr std::size_t kAnswerBytes = std::size_t{1} << 20;

// All its questions see one state.
struct Inquiry {
  std::vector<Question> questions;
  Millis now = 0;  // The asker's clock. Zero leaves the time to the group.

  // If set, every question is answered, or none because the replies would be larger.
  std::optional<std::size_t> limit{};
};

struct Findings {
  synod::Status status{};
  std::optional<Kind> needs{};         // The group must execute this command before it can answer.
  std::vector<std::string> replies{};  // In the Redis protocol, for the first questions.
};

}  // namespace kv
