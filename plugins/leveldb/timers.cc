#include "timers.h"

#include <algorithm>

namespace synod::ldb {
namespace {

constexpr std::size_t kQueuePrefixBytes = 2;

std::string TimeRow(std::string_view name) { return std::string{kTimerRows, 'd'}.append(name); }
std::string QueueRow(std::string_view rest) { return std::string{kTimerRows, 'q'}.append(rest); }

std::string EncodeTime(Timers::Time time) {
  return EncodeNumber(std::chrono::nanoseconds(std::max(time, {}).time_since_epoch()).count());
}

}  // namespace

void Timers::Forget() {
  start_ = "";
  exact_ = false;
}

Status Timers::Set(std::string_view name, std::optional<Time> time) {
  const Result<std::optional<std::string>> old = shard_.Get(TimeRow(name));
  if (!old.ok()) return old.status();
  if (old.value()) {
    const std::string row = *old.value() + std::string(name);
    shard_.Set(QueueRow(row), std::nullopt);
    shard_.Set(TimeRow(name), std::nullopt);
    if (row == start_) exact_ = false;
  }
  if (!time) return Status::Ok();
  const std::string row = EncodeTime(*time).append(name);
  shard_.Set(TimeRow(name), EncodeTime(*time));
  shard_.Set(QueueRow(row), "");
  if (!start_ || row <= *start_) {
    start_ = row;
    exact_ = true;
  }
  return Status::Ok();
}

Result<std::optional<Timers::Timer>> Timers::First() {
  if (start_ && !exact_) {
    std::optional<std::string> first;
    const auto take = [&](std::string_view name, std::string_view /*value*/) {
      first = name.substr(kQueuePrefixBytes);
      return false;
    };
    const Status scanned = shard_.Scan(QueueRow(*start_), std::string{kTimerRows, 'r'}, take);
    if (!scanned.ok()) return scanned;
    start_ = std::move(first);
    exact_ = true;
  }
  if (!start_) return std::nullopt;
  return Timer{Time(std::chrono::nanoseconds(DecodeNumber(*start_))), start_->substr(kNumberBytes)};
}

}  // namespace synod::ldb
