#include "kv/watches.h"

#include <algorithm>
#include <utility>

#include "kv/due_rows.h"

namespace kv {
namespace {

// It is in Space::kWatch, so that a release without watches refuses every state that has any.
constexpr std::string_view kWatchesRow;

}  // namespace

synod::Status Watches::Load() {
  const auto row = shard_->Get(Space::kWatch, kWatchesRow);
  if (!row.ok()) return row.status();
  *this = Watches(*shard_);
  if (const std::optional<std::string>& saved = row.value()) {
    latest_ = DecodeTime(*saved);
    start_ = saved->substr(std::min(kNumberBytes, saved->size()));
  }
  return synod::Status::Ok();
}

void Watches::Save() {
  std::optional<std::string> saved;
  if (start_) saved = TimedName(latest_, *start_);
  shard_->Set(Space::kWatch, kWatchesRow, std::move(saved));
}

synod::Result<std::string> Watches::Add(std::string_view key, synod::Position position,
                                        Millis now) {
  latest_ = std::max(latest_, (now / kPeriod + 2) * kPeriod);
  const std::string name = TimedName(latest_, key);
  const auto row = shard_->Get(Space::kWatch, name);
  if (!row.ok()) return row.status();
  const std::string made_at = row.value().value_or(EncodePosition(position));
  shard_->Set(Space::kWatch, name, made_at);
  if (!start_ || name < *start_) start_ = ScanStart(name);
  Save();
  return TimedName(latest_, made_at);
}

synod::Result<bool> Watches::Holds(std::string_view key, std::string_view ticket) const {
  const Millis lapse = DecodeTime(ticket);
  if (!start_ || lapse < latest_ - kPeriod) return false;
  const auto row = shard_->Get(Space::kWatch, TimedName(lapse, key));
  if (!row.ok()) return row.status();
  return row.value() && TimedName(lapse, *row.value()) == ticket;
}

void Watches::OnWrite(std::string_view key) {
  if (!start_) return;
  for (const Millis lapse : {latest_ - kPeriod, latest_}) {
    if (lapse >= earliest()) shard_->Set(Space::kWatch, TimedName(lapse, key), std::nullopt);
  }
}

Millis Watches::earliest() const { return start_ ? DecodeTime(*start_) : kNever; }

synod::Status Watches::Sweep(Millis now) {
  if (!start_ || earliest() >= now) return synod::Status::Ok();
  synod::Result<DueRows> due = FindDueRows(*shard_, Space::kWatch, *start_, now, kSweepKeys);
  if (!due.ok()) return due.status();
  for (const std::string& name : due.value().names) shard_->Set(Space::kWatch, name, std::nullopt);
  start_ = std::move(due.value().next);
  if (!start_) latest_ = 0;  // As Load would find it.
  Save();
  return synod::Status::Ok();
}

}  // namespace kv
