// Where a node's messages go.
#pragma once

#include <cstdint>
#include <string_view>

#include "synod/export.h"

namespace synod {

enum class LogLevel : std::uint8_t { kDebug, kInfo, kWarning, kError };

// Called from any thread, several at once, including those that run the protocol. It must return
// quickly, must not throw and must not call the node.
class SYNOD_EXPORT Logger {
 public:
  virtual ~Logger() = default;

  // `message` is one line without a line end, valid during the call.
  virtual void Log(LogLevel level, std::string_view message) = 0;
};

}  // namespace synod
