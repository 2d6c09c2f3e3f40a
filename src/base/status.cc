#include "synod/status.h"

#include <cstdio>
#include <cstdlib>

#include "base/check.h"
#include "base/text.h"
#include "synod/node_status.h"

namespace synod {

std::string_view ToString(StatusCode code) {
  switch (code) {
    case StatusCode::kOk:
      return "Ok";
    case StatusCode::kInvalidArgument:
      return "InvalidArgument";
    case StatusCode::kUnknownGroup:
      return "UnknownGroup";
    case StatusCode::kUnknownStateMachine:
      return "UnknownStateMachine";
    case StatusCode::kValueTooLarge:
      return "ValueTooLarge";
    case StatusCode::kWouldDeadlock:
      return "WouldDeadlock";
    case StatusCode::kUnsupported:
      return "Unsupported";
    case StatusCode::kNotFound:
      return "NotFound";
    case StatusCode::kTooManyWaiters:
      return "TooManyWaiters";
    case StatusCode::kWaitTooLong:
      return "WaitTooLong";
    case StatusCode::kOverBudget:
      return "OverBudget";
    case StatusCode::kTooManyRequestIds:
      return "TooManyRequestIds";
    case StatusCode::kDeadlineUnreachable:
      return "DeadlineUnreachable";
    case StatusCode::kDeadlineExceeded:
      return "DeadlineExceeded";
    case StatusCode::kTermChanged:
      return "TermChanged";
    case StatusCode::kStopped:
      return "Stopped";
    case StatusCode::kGroupStopped:
      return "GroupStopped";
    case StatusCode::kStateMachineError:
      return "StateMachineError";
    case StatusCode::kTrimmed:
      return "Trimmed";
    case StatusCode::kNotMember:
      return "NotMember";
    case StatusCode::kVersionChanged:
      return "VersionChanged";
    case StatusCode::kNoMajority:
      return "NoMajority";
    case StatusCode::kNotReady:
      return "NotReady";
    case StatusCode::kTooLate:
      return "TooLate";
    case StatusCode::kNotUpgraded:
      return "NotUpgraded";
    case StatusCode::kIoError:
      return "IoError";
    case StatusCode::kNoSpace:
      return "NoSpace";
    case StatusCode::kCorruption:
      return "Corruption";
    case StatusCode::kDirectoryLocked:
      return "DirectoryLocked";
    case StatusCode::kForeignDirectory:
      return "ForeignDirectory";
    case StatusCode::kAddressUnavailable:
      return "AddressUnavailable";
  }
  return "Unrecognized";
}

std::string_view ToString(LogPin pin) {
  switch (pin) {
    case LogPin::kCheckpoint:
      return "checkpoint";
    case LogPin::kRetention:
      return "retention";
    case LogPin::kPaused:
      return "paused";
    case LogPin::kPeer:
      return "peer";
    case LogPin::kNoSnapshots:
      return "no_snapshots";
    case LogPin::kCheckpointFailed:
      return "checkpoint_failed";
    case LogPin::kStopped:
      return "stopped";
  }
  return "other";
}

Status::Status(StatusCode code, std::string message) : code_(code) {
  if (!message.empty()) message_ = std::make_unique<const std::string>(std::move(message));
}

const std::string& Status::NoMessage() {
  static const auto* const empty = new std::string;  // Never freed: threads may outlive main.
  return *empty;
}

std::string Status::ToString() const {
  if (ok()) return "Ok";
  return Text(synod::ToString(code_), ": ", message(),
              outcome_unknown_ ? " (outcome unknown)" : "");
}

void internal::DieOnMissingValue(const Status& status) {
  std::fprintf(stderr, "synod: value() of a failed Result: %s\n", status.ToString().c_str());
  std::abort();
}

void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "synod: %s:%d: broken invariant: %s\n", file, line, condition);
  std::abort();
}

}  // namespace synod
