// Sends a node's messages to glog. Link synod::glog.
#pragma once

#include <memory>
#include <string_view>

#include "synod/export.h"
#include "synod/logger.h"
#include "synod/queued_logger.h"
#include "synod/status.h"

namespace synod {

// For Options::logger. Initialising glog is left to the program. Debug messages, which
// Options::log_level lets through or not, have glog's severity INFO.
class SYNOD_EXPORT GlogLogger final : public Logger {
 public:
  void Log(LogLevel level, std::string_view message) override;
};

// glog writes to standard error under a lock, so a full pipe would stop every thread that logs, and
// the exit. From this call on those lines go through the queue that it returns, which is flushed at
// exit, and only GlogLogger waits for them. Call it after InitGoogleLogging and before threads log.
SYNOD_EXPORT Result<std::shared_ptr<QueuedLogger>> QueueGlogStandardError();

}  // namespace synod
