#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/reporter.h"
#include "node/runtime.h"
#include "synod/options.h"

namespace synod {

// Decides whether the next start sets the log aside, once damage has been found while running.
//
// That costs every group this node's vote, while the damage has stopped only one. So the directory
// is marked only for as long as the other nodes can do without this one. Until then its votes stay
// true: they are in memory, and a start that cannot read them sets the log aside unasked.
//
// A start that finds the mark and may not set the log aside fails, so that it does not vote either.
class DamageWatch {
 public:
  DamageWatch(const Options& options, const Runtime& runtime, Reporter reporter)
      : options_(options), runtime_(runtime), reporter_(std::move(reporter)) {}

  // Any thread.
  void Report(const Status& why);
  bool found() const { return found_; }
  bool restart_heals() const { return restart_heals_; }

  // From the loop, once found().
  void Update(bool others_suffice, Time now);

 private:
  void Store(bool mark);

  const Options& options_;
  const Runtime& runtime_;
  const Reporter reporter_;
  std::once_flag reported_;
  std::string why_;  // Fixed once found_.
  std::atomic<bool> found_ = false;
  std::atomic<bool> restart_heals_ = false;
  std::atomic<bool> storing_ = false;
  std::optional<bool> stored_;  // Null if unknown. These two belong to whoever has set storing_.
  Time retry_at_{};
};

}  // namespace synod
