#include "storage/custom/custom_upkeep.h"

#include <chrono>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/check.h"

namespace synod::storage {
namespace {

constexpr Duration kBusyUpkeep = std::chrono::milliseconds(100);
constexpr Duration kIdleUpkeep = std::chrono::seconds(1);

}  // namespace

void CustomUpkeep::Tick(Time now, bool urgent) {
  const Duration pause = groups_.has_changes() ? kBusyUpkeep : kIdleUpkeep;
  MutexLock lock(mutex_);
  const bool run = (urgent || now >= ended_ + pause) && !std::exchange(ordered_, true);
  lock.Unlock();
  if (run) environment_.background.Post([this] { Run(); });
}

void CustomUpkeep::Run() {
  // The reserve goes first, since reopening may need the room.
  if (writer_.failure().code() == StatusCode::kNoSpace) space_.OnNoSpace();
  space_.Measure();
  TendFailure();
  if (writer_.failure().ok()) writer_.FailOn(store_.CheckDirectory());
  writer_.FailOn(TrimAndMeasure());
  const Time now = environment_.clock.Now();
  LogUsage usage = groups_.Usage(options_.budget_bytes, space_.full(), now);
  usage.disk_tight = space_.tight();
  if (environment_.on_usage && usage != usage_) environment_.on_usage(*(usage_ = usage));
  const MutexLock lock(mutex_);
  SYNOD_CHECK(ordered_);
  ordered_ = false;
  ended_ = now;
}

// A storage that has failed may come back with less. What it had taken goes on record first, so
// that a restart cannot make the node forget the loss. Both steps need the writer to have stopped.
void CustomUpkeep::TendFailure() {
  const LogHealth::State state = writer_.TryBeginReopening(environment_.clock.Now());
  if (state != LogHealth::State::kStopped && state != LogHealth::State::kReopening) return;
  if (const Status copied = store_.UpdateCopyOfHead(); !copied.ok()) {
    environment_.reporter.Error("cannot record which writes the log storage has taken: ", copied);
  }
  if (state != LogHealth::State::kReopening) return;
  const Status status = store_.Reopen();
  if (!status.ok()) environment_.reporter.Debug("cannot reopen the log: ", status);
  writer_.EndReopening(status);
}

// The chores that a failure leaves undone come round again.
Status CustomUpkeep::TrimAndMeasure() {
  constexpr std::uint64_t kLast = std::numeric_limits<std::uint64_t>::max();
  for (const CustomGroups::Chore& chore : groups_.TakeChores()) {
    if (!writer_.failure().ok()) break;
    const auto& [group, removed, trim] = chore;
    if (removed < trim) SYNOD_RETURN_IF_ERROR(store_.Trim({group, removed + 1, trim}));
    std::uint64_t bytes = 0;
    if (trim != kLast) {
      SYNOD_ASSIGN_OR_RETURN(bytes, store_.Size({group, trim + 1, kLast}));
    }
    groups_.OnDone(chore, bytes);
  }
  return Status::Ok();
}

}  // namespace synod::storage
