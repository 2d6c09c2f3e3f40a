#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "base/meter.h"
#include "base/text.h"
#include "synod/options.h"
#include "synod/queued_logger.h"

namespace synod {

// What a PNode logs to in place of Options::logger. It never blocks, and counts the node's lines
// that its queue drops.
class NodeLogger final : public Logger {
 public:
  // Puts itself into `options`. A program that has chosen neither a logger nor a level gets only
  // warnings and errors.
  static Result<std::shared_ptr<NodeLogger>> Install(Options& options) {
    if (!options.logger) {
      options.logger = NewStandardErrorLogger();
      if (options.log_level == LogLevel::kInfo) options.log_level = LogLevel::kWarning;
    }
    SYNOD_ASSIGN_OR_RETURN(
        auto queue, QueuedLogger::Start(options.logger, Text("node ", options.node_id, ": ")));
    auto logger = std::make_shared<NodeLogger>(std::move(queue), options.metrics);
    options.logger = logger;
    return logger;
  }

  NodeLogger(std::shared_ptr<QueuedLogger> queue, std::shared_ptr<Metrics> metrics)
      : queue_(std::move(queue)), metrics_(std::move(metrics)) {}

  void Log(LogLevel level, std::string_view message) override {
    if (queue_->TryLog(level, message)) return;
    ++dropped_;
    Meter(metrics_.get()).Record(Series::kDroppedLogLines);
  }

  void Flush() { queue_->Flush(); }
  std::uint64_t dropped_lines() const { return dropped_; }

 private:
  const std::shared_ptr<QueuedLogger> queue_;
  const std::shared_ptr<Metrics> metrics_;
  std::atomic<std::uint64_t> dropped_ = 0;
};

}  // namespace synod
