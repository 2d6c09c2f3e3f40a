#include "synod/plugins/glog_logger.h"

#include <glog/logging.h>

namespace synod {

void GlogLogger::Log(LogLevel level, std::string_view message) {
  switch (level) {
    case LogLevel::kDebug:
    case LogLevel::kInfo:
      LOG(INFO) << message;
      break;
    case LogLevel::kWarning:
      LOG(WARNING) << message;
      break;
    case LogLevel::kError:
      LOG(ERROR) << message;
      break;
  }
}

}  // namespace synod
