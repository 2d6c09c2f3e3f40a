#include "storage/log_health.h"

#include "base/check.h"

namespace synod::storage {

void LogHealth::Fail(const Status& status) {
  if (!status.ok() && working()) Overrule(status);
}

void LogHealth::Overrule(const Status& failure) {
  SYNOD_CHECK(!failure.ok());
  failure_ = failure;
  state_ = State::kFailing;
}

bool LogHealth::TakeFailureReport() {
  SYNOD_CHECK(state_ == State::kFailing);
  return !std::exchange(outage_reported_, true) || failed_for_good();
}

void LogHealth::OnWriterStopped(const Status& seen, Time now) {
  SYNOD_CHECK(state_ == State::kFailing);
  if (failure_.code() == seen.code()) state_ = State::kStopped;
  retry_.Fail(now);
}

bool LogHealth::ReopeningDue(Time now) const {
  return state_ == State::kStopped && !failed_for_good() && retry_.due(now);
}

bool LogHealth::BeginReopening(Time now) {
  if (!ReopeningDue(now)) return false;
  state_ = State::kReopening;
  return true;
}

void LogHealth::EndReopening(const Status& outcome) {
  SYNOD_CHECK(state_ == State::kReopening);
  failure_ = outcome;
  state_ = outcome.ok() ? State::kWorking : State::kFailing;
}

}  // namespace synod::storage
