// How a command ends. docs/synodctl.md explains the exit codes.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "base/text.h"
#include "synod/status.h"

namespace synod::ctl {

// The numbers are stable.
enum class Exit : std::uint8_t {
  kSuccess = 0,
  kFailed = 1,
  kUsage = 2,
  kUnreachable = 3,
  kRefused = 4,
  kUnknown = 5,
  kUnhealthy = 6,
  kUnconfirmed = 7,
};

// Thrown by a command that has no result. `main` reports it.
struct Failure {
  Exit exit;
  std::string message;
  std::string code{};  // The name of a StatusCode, if the node or the library gave one.
};

template <typename... Parts>
[[noreturn]] void Fail(Exit exit, const Parts&... parts) {
  throw Failure{exit, Text(parts...)};
}

inline void Require(const Status& status) {
  if (status.ok()) return;
  throw Failure{status.code() == StatusCode::kCorruption ? Exit::kUnhealthy : Exit::kFailed,
                status.message(), std::string(ToString(status.code()))};
}

template <typename T>
T Require(Result<T> result) {
  Require(result.status());
  return std::move(result).value();
}

}  // namespace synod::ctl
