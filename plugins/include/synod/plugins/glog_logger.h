// Sends a node's messages to glog. Link synod::glog.
#pragma once

#include <string_view>

#include "synod/export.h"
#include "synod/logger.h"

namespace synod {

// For Options::logger. Initialising glog is left to the program. Debug messages, which
// Options::log_level lets through or not, have glog's severity INFO.
class SYNOD_EXPORT GlogLogger final : public Logger {
 public:
  void Log(LogLevel level, std::string_view message) override;
};

}  // namespace synod
