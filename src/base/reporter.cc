#include "base/reporter.h"

#include <algorithm>
#include <cstdio>
#include <utility>

namespace synod {

Reporter::Reporter(std::shared_ptr<Logger> logger, LogLevel level, std::string prefix)
    : logger_(std::move(logger)),
      level_(std::make_shared<std::atomic<LogLevel>>(level)),
      prefix_(std::move(prefix)) {}

void Reporter::Write(LogLevel level, std::string line) const {
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  if (logger_) {
    logger_->Log(level, line);
  } else {
    std::fprintf(stderr, "synod %s: %s\n", level == LogLevel::kError ? "error" : "warning",
                 line.c_str());
  }
}

}  // namespace synod
