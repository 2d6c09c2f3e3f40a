#pragma once

#include <atomic>
#include <string>
#include <utility>

#include "base/reporter.h"
#include "node/runtime.h"
#include "synod/options.h"

namespace synod {

// Tells the next start that the log has failed for good. That start might take a log that has lost
// its end for one that a crash has torn, and vote as if it had promised less. Thread-safe.
class DamageWatch {
 public:
  DamageWatch(const Options& options, const Runtime& runtime, Reporter reporter)
      : options_(options), runtime_(runtime), reporter_(std::move(reporter)) {}

  void Report(const Status& why);
  bool restart_heals() const { return restart_heals_; }

 private:
  void Store(const std::string& why);

  const Options& options_;
  const Runtime& runtime_;
  const Reporter reporter_;
  std::atomic<bool> reported_ = false;
  std::atomic<bool> restart_heals_ = false;
};

}  // namespace synod
