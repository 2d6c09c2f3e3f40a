// Assertions of our own invariants, and propagation of errors.
#pragma once

#include <utility>

#include "synod/status.h"

namespace synod {
[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);
}  // namespace synod

// On in release builds too. Never for anything that input, a peer or a disk can cause.
#define SYNOD_CHECK(condition) \
  (static_cast<bool>(condition) ? void() : ::synod::CheckFailed(#condition, __FILE__, __LINE__))

#define SYNOD_RETURN_IF_ERROR(expression) \
  if (::synod::Status synod_status = (expression); !synod_status.ok()) return synod_status

#define SYNOD_JOIN_EXPANDED(left, right) left##right
#define SYNOD_JOIN(left, right) SYNOD_JOIN_EXPANDED(left, right)

#define SYNOD_ASSIGN_OR_RETURN(target, expression)                                        \
  auto SYNOD_JOIN(result_, __LINE__) = (expression);                                      \
  if (!SYNOD_JOIN(result_, __LINE__).ok()) return SYNOD_JOIN(result_, __LINE__).status(); \
  target = std::move(SYNOD_JOIN(result_, __LINE__)).value() /* NOLINT(*-macro-parentheses) */
