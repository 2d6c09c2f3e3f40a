// Decides whether what clients saw of one key of a Redis-like store is linearizable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace synod::chaos {

enum class Verb { kGet, kSet, kIncr, kAppend, kDel };

enum class Outcome {
  kSucceeded,  // It took effect once, between its call and its return.
  kRefused,    // It never takes effect.
  kUnknown,    // It takes effect at most once, at any time after its call.
};

inline constexpr const char* kNil = "(nil)";
inline constexpr const char* kNoReply = "(no reply)";

struct Operation {
  Verb verb = Verb::kGet;
  std::string argument;          // Of SET and APPEND.
  std::string reply = kNoReply;  // Or "+OK", "-ERR ...", ":1", "$bytes" or kNil.
  std::int64_t called = 0;       // On one clock. Equal times count as concurrent.
  std::int64_t returned = 0;
  int node = 0;  // Only for whoever reads the history.

  Outcome outcome() const;
};

using History = std::vector<Operation>;

std::string_view NameOf(Verb verb);
std::string ToString(const Operation& operation);

enum class Verdict { kLinearizable, kViolation, kGaveUp };

struct Finding {
  Verdict verdict = Verdict::kGaveUp;
  std::string explanation;  // Of a violation: where the longest valid order ends.
};

// The key starts absent. The search gives up after `max_steps`, or at over 64 unknown writes.
Finding Check(const History& history, std::size_t max_steps = 5'000'000);

}  // namespace synod::chaos
