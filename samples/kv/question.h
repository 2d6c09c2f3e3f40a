// What a read asks of one group, and what it learns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kv/clock.h"
#include "kv/record.h"
#include "synod/status.h"

namespace kv {

// The numbers are stored in logs.
enum class Probe : std::uint8_t {
  kValue = 0,
  kExists = 1,
  kLength = 2,
  kTtl = 3,
  kPttl = 4,
};

struct Question {
  Probe probe;
  std::string key;
};

// Unless it must answer all, a read ends with the value that takes those it has looked at past this
// size.
inline constexpr std::size_t kAnswerBytes = std::size_t{1} << 20;

// All its questions see one state.
struct Inquiry {
  std::vector<Question> questions;
  Millis now = 0;  // The asker's estimate of the group's time. Zero means that of its last command.

  std::size_t limit = SIZE_MAX;  // Of the replies together. The first may already be too large.
  bool all_or_none = false;
};

struct Findings {
  synod::Status status{};
  bool needs_sweep = false;            // The group must execute a kSweep before it can answer.
  std::vector<std::string> replies{};  // In the Redis protocol, for the first questions.
};

// As a query and its answer, for a node that is no member of the group. Findings that have failed
// travel as the query's failure.
std::string EncodeInquiry(const Inquiry& inquiry);
synod::Result<Inquiry> DecodeInquiry(const Record& query);
synod::Result<std::string> EncodeFindings(const Findings& findings);
Findings DecodeFindings(const synod::Result<std::string>& answer);

}  // namespace kv
