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
  static Result<std::shared_ptr<NodeLogger>> Start(const Options& options) {
    const std::string_view lead = options.logger ? "" : "synod warning: ";
    SYNOD_ASSIGN_OR_RETURN(
        auto queue,
        QueuedLogger::Start(options.logger, Text(lead, "node ", options.node_id, ": ")));
    return std::make_shared<NodeLogger>(std::move(queue), options);
  }

  NodeLogger(std::shared_ptr<QueuedLogger> queue, const Options& options)
      : queue_(std::move(queue)), metrics_(options.metrics), standard_error_(!options.logger) {}

  void Log(LogLevel level, std::string_view message) override {
    if (!standard_error_) return Enqueue(level, message);
    if (level == LogLevel::kWarning) Enqueue(level, Text("synod warning: ", message));
    if (level == LogLevel::kError) Enqueue(level, Text("synod error: ", message));
  }

  void Flush() { queue_->Flush(); }
  std::uint64_t dropped_lines() const { return dropped_; }

 private:
  void Enqueue(LogLevel level, std::string_view line) {
    if (queue_->TryLog(level, line)) return;
    ++dropped_;
    Meter(metrics_.get()).Record(Series::kDroppedLogLines);
  }

  const std::shared_ptr<QueuedLogger> queue_;
  const std::shared_ptr<Metrics> metrics_;
  const bool standard_error_;  // It gets only warnings and errors.
  std::atomic<std::uint64_t> dropped_ = 0;
};

}  // namespace synod
