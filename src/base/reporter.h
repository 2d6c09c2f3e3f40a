#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/text.h"
#include "synod/logger.h"

namespace synod {

// The library's side of a Logger: it filters by level, adds a prefix and keeps each message on one
// line, whatever text from users or peers it quotes. Thread-safe and cheap to copy.
class Reporter {
 public:
  // A null `logger` stands for standard error, which gets only warnings and errors.
  Reporter(std::shared_ptr<Logger> logger, LogLevel level, std::string prefix);

  // Copies share the level.
  LogLevel level() const { return level_->load(std::memory_order_relaxed); }
  void SetLevel(LogLevel level) const { level_->store(level, std::memory_order_relaxed); }

  void Debug(const auto&... parts) const { Log(LogLevel::kDebug, parts...); }
  void Info(const auto&... parts) const { Log(LogLevel::kInfo, parts...); }
  void Warning(const auto&... parts) const { Log(LogLevel::kWarning, parts...); }
  void Error(const auto&... parts) const { Log(LogLevel::kError, parts...); }

 private:
  void Log(LogLevel level, const auto&... parts) const {
    if (level >= this->level() && (logger_ || level >= LogLevel::kWarning))
      Write(level, Text(prefix_, parts...));
  }
  void Write(LogLevel level, std::string line) const;

  std::shared_ptr<Logger> logger_;
  std::shared_ptr<std::atomic<LogLevel>> level_;
  std::string prefix_;
};

}  // namespace synod
