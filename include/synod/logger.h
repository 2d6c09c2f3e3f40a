// Where a node's messages go.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "synod/export.h"

namespace synod {

enum class LogLevel : std::uint8_t { kDebug, kInfo, kWarning, kError };

// Called from any thread, several at once. It must not throw and must not call the node. It may
// block: a node reaches it through a QueuedLogger, which then drops lines and counts them. A call
// that is blocked when the node is destroyed is not waited for, and no other follows it.
class SYNOD_EXPORT Logger {
 public:
  virtual ~Logger() = default;

  // `message` is one line without a line end, valid during the call.
  virtual void Log(LogLevel level, std::string_view message) = 0;
};

// Writes every line to standard error, as "2027-01-02T14:18:31.042Z synod warning: ...".
SYNOD_EXPORT std::shared_ptr<Logger> NewStandardErrorLogger();

}  // namespace synod
