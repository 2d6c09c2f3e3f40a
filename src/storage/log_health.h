#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include "base/time.h"
#include "storage/retry_timer.h"
#include "synod/status.h"

namespace synod::storage {

// A log's way from a failure back to work. Any thread may find a failure, but only the writer
// reports one, so that no acknowledgement can follow the report. The log is reopened only while the
// writer has stopped. Not thread-safe.
//
//   From        Call             To
//   kWorking    Fail             kFailing
//   kFailing    OnWriterStopped  kStopped
//   kStopped    BeginReopening   kReopening, when the backoff has passed and unless it is final
//   kReopening  EndReopening     kWorking or kFailing
//   any         Overrule         kFailing, with another failure
class LogHealth {
 public:
  enum class State : std::uint8_t {
    kWorking,
    kFailing,    // The writer has yet to see the failure.
    kStopped,    // The writer has seen it, and writes nothing.
    kReopening,  // On the background executor. The writer still writes nothing.
  };

  // Whether reopening would not help.
  using IsFinal = bool (*)(const Status& failure);

  explicit LogHealth(IsFinal is_final) : is_final_(is_final) {}

  State state() const { return state_; }
  bool working() const { return state_ == State::kWorking; }
  const Status& failure() const { return failure_; }  // OK exactly while it is working.
  bool failed_for_good() const { return is_final_(failure_); }

  // Whether the writer must run, given whether it has anything to write.
  bool WriterHasWork(bool has_writes) const {
    return working() ? has_writes : state_ == State::kFailing;
  }

  // The first failure stays. Has no effect if `status` is OK.
  void Fail(const Status& status);

  // Replaces any earlier failure, and has the writer see the new one.
  void Overrule(const Status& failure);

  // Whether the writer is to call on_failure: once per outage, and for each final failure.
  bool TakeFailureReport();

  // The writer has stopped because of `seen`. If that has been overruled since, the state stays
  // kFailing, and the writer must come again.
  void OnWriterStopped(const Status& seen, Time now);

  bool ReopeningDue(Time now) const;
  bool BeginReopening(Time now);  // False, and no change, unless ReopeningDue.
  void EndReopening(const Status& outcome);

  // A failure has been reported, and no recovery since. Only a write that succeeds shows that a
  // reopened log works, so the writer must make one even if nothing is pending.
  bool outage_reported() const { return outage_reported_; }

  // After a write has succeeded: whether the writer is to call on_recovery.
  bool TakeRecoveryReport() { return std::exchange(outage_reported_, false); }

 private:
  const IsFinal is_final_;
  State state_ = State::kWorking;
  Status failure_;
  bool outage_reported_ = false;
  RetryTimer retry_{std::chrono::milliseconds(100), std::chrono::seconds(2)};
};

}  // namespace synod::storage
