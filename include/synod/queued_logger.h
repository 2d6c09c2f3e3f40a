// Keeps a Logger that blocks from holding up those who log.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "synod/export.h"
#include "synod/logger.h"
#include "synod/status.h"

namespace synod {

// Passes lines on in order, from a thread of its own. Beyond 1 MiB of waiting lines it drops new
// ones, and a warning in their place says how many. Thread-safe. Every node and admin server has
// one in front of its Logger.
class SYNOD_EXPORT QueuedLogger final : public Logger {
 public:
  static constexpr std::chrono::seconds kPatience{2};

  // A null `target` stands for standard error, which gets each line as it is. `prefix` begins the
  // warning about dropped lines. A `target` that is a QueuedLogger is itself the result. IoError if
  // the system refuses a thread.
  static Result<std::shared_ptr<QueuedLogger>> Start(std::shared_ptr<Logger> target,
                                                     std::string prefix = "");

  QueuedLogger(const QueuedLogger&) = delete;
  QueuedLogger& operator=(const QueuedLogger&) = delete;

  // Flushes. It then abandons a call of the target that has not returned, and begins no other.
  ~QueuedLogger() override;

  // Neither waits for the target. TryLog returns false if it has dropped the line.
  void Log(LogLevel level, std::string_view message) override { TryLog(level, message); }
  bool TryLog(LogLevel level, std::string_view message);

  // Waits until the lines logged so far have been passed on. It gives up once the oldest of them
  // has waited for `patience`, and so at once if the target has long been stuck.
  void Flush(std::chrono::seconds patience = kPatience);

  std::uint64_t dropped_lines() const;

 private:
  class Queue;

  explicit QueuedLogger(std::shared_ptr<Queue> queue);

  const std::shared_ptr<Queue> queue_;  // The thread shares it, and may outlive this object.
  std::thread thread_;
};

}  // namespace synod
