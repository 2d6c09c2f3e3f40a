// How calls report failure. Synod throws no exceptions of its own.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "synod/export.h"

namespace synod {

// The numbers are stable. Later releases may add codes, so give a switch a default case.
enum class StatusCode : std::uint8_t {
  kOk = 0,

  // The call is wrong, and repeating it will not help.
  kInvalidArgument = 1,
  kUnknownGroup = 2,  // No node holds the group, or it has been destroyed.
  kUnknownStateMachine = 3,
  kValueTooLarge = 4,
  kWouldDeadlock = 5,  // A blocking call was made from a callback or a state machine.
  kUnsupported = 6,
  kNotFound = 7,

  // The node is overloaded. Try again later.
  kTooManyWaiters = 20,       // Limits::max_waiters, or too many other calls of one kind.
  kWaitTooLong = 21,          // Limits::max_wait
  kOverBudget = 22,           // Options::memory_budget_bytes
  kDeadlineUnreachable = 23,  // The queue ahead is longer than the call's timeout.
  kTooManyRequestIds = 24,    // RequestIds::max_bytes

  // The call was taken, and did not succeed.
  kDeadlineExceeded = 40,
  kTermChanged = 41,   // ProposeOptions::if_term did not hold.
  kStopped = 42,       // The node is stopping or has stopped.
  kGroupStopped = 43,  // The group has stopped on this node. The message says why.
  kStateMachineError = 44,
  kTrimmed = 45,         // A checkpoint has replaced that part of the log, or that result.
  kNotMember = 46,       // The call needs a replica of the group here. Try one of its members.
  kVersionChanged = 47,  // ChangeOptions::if_version did not hold.
  kNoMajority = 48,      // The change would leave too few voters that can be reached.
  kNotReady = 49,        // The node cannot serve yet, or for now. The message says why.
  kNotUpgraded = 50,     // The nodes that the message names lack an SMID or a version.
  kTooLate = 51,         // The group may have forgotten the call's request id by now.

  // The node's surroundings.
  kIoError = 60,
  kNoSpace = 61,
  kCorruption = 62,
  kDirectoryLocked = 63,
  kForeignDirectory = 64,  // The data directory belongs to something or someone else.
  kAddressUnavailable = 65,
};

// The code's name, such as "DeadlineExceeded".
SYNOD_EXPORT std::string_view ToString(StatusCode code);

// Success, or a code with a message for people. Copyable; const methods are thread-safe.
class [[nodiscard]] Status {
 public:
  Status() = default;
  SYNOD_EXPORT Status(StatusCode code, std::string message);

  Status(const Status& other) : code_(other.code_), outcome_unknown_(other.outcome_unknown_) {
    if (other.message_) message_ = std::make_unique<const std::string>(*other.message_);
  }
  Status(Status&&) noexcept = default;
  Status& operator=(const Status& other) { return *this = Status(other); }
  Status& operator=(Status&&) noexcept = default;
  ~Status() = default;

  static Status Ok() { return {}; }

  // A failure after which the proposal may have been executed, or may yet be, at most once.
  static Status OutcomeUnknown(StatusCode code, std::string message) {
    Status status(code, std::move(message));
    status.outcome_unknown_ = true;
    return status;
  }

  bool ok() const { return code_ == StatusCode::kOk; }
  StatusCode code() const { return code_; }
  const std::string& message() const { return message_ ? *message_ : NoMessage(); }

  // A failed proposal for which this is false was not executed and never will be.
  bool outcome_unknown() const { return outcome_unknown_; }

  // Whether the call was refused for the node's load, so that it is worth repeating after a pause.
  bool overloaded() const {
    return code_ >= StatusCode::kTooManyWaiters && code_ < StatusCode::kDeadlineExceeded;
  }

  SYNOD_EXPORT std::string ToString() const;

 private:
  SYNOD_EXPORT static const std::string& NoMessage();

  StatusCode code_ = StatusCode::kOk;
  bool outcome_unknown_ = false;
  std::unique_ptr<const std::string> message_;  // Null if empty, so that success is cheap.
};

namespace internal {
[[noreturn]] SYNOD_EXPORT void DieOnMissingValue(const Status& status);
}  // namespace internal

// A value, or the failure that stands in its place.
template <typename T>
class [[nodiscard]] Result {
 public:
  template <typename From = T>
    requires(std::convertible_to<From, T> && !std::same_as<std::remove_cvref_t<From>, Result> &&
             !std::same_as<std::remove_cvref_t<From>, Status>)
  Result(From&& value) : value_(std::in_place, std::forward<From>(value)) {}

  // An OK status holds no value, so it becomes an InvalidArgument failure.
  Result(Status failure) : status_(std::move(failure)) {
    if (status_.ok())
      status_ = {StatusCode::kInvalidArgument, "a Result needs a value or an error"};
  }

  Result(StatusCode code, std::string message) : Result(Status(code, std::move(message))) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  // Asking a failure for its value is a bug in the caller: it prints the status and aborts.
  T& value() & {
    if (!value_.has_value()) internal::DieOnMissingValue(status_);
    return *value_;
  }
  const T& value() const& {
    if (!value_.has_value()) internal::DieOnMissingValue(status_);
    return *value_;
  }
  T value() && { return std::move(value()); }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace synod
