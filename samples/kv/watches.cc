#include "kv/watches.h"

#include <algorithm>
#include <utility>

#include "kv/due_rows.h"

namespace kv {
namespace {

// It is in Space::kWatch, so that a release without watches refuses every state that has any.
std::string CacheRow() { return Row(Space::kWatch); }

}  // namespace

Watches::Cache Watches::Cache::Load(const synod::Keys& rows) {
  const std::optional<std::string> saved = rows.Get(CacheRow());
  if (!saved) return {};
  return {DecodeTime(*saved), saved->substr(std::min(kNumberBytes, saved->size()))};
}

Millis Watches::Cache::earliest() const { return start ? DecodeTime(*start) : kNever; }

void Watches::Save() {
  if (!cache_.start) return rows_.Delete(CacheRow());
  rows_.Put(CacheRow(), TimedName(cache_.latest, *cache_.start));
}

std::string Watches::Add(std::string_view key, synod::Position position, Millis now) {
  cache_.latest = std::max(cache_.latest, (now / kPeriod + 2) * kPeriod);
  const std::string name = TimedName(cache_.latest, key);
  const std::string row = Row(Space::kWatch, name);
  const std::string made_at =
      rows_.Get(row).value_or(EncodeNumber(position.instance) + EncodeNumber(position.index));
  rows_.Put(row, made_at);
  if (!cache_.start || name < *cache_.start) cache_.start = ScanStart(name);
  Save();
  return TimedName(cache_.latest, made_at);
}

bool Watches::Holds(std::string_view key, std::string_view ticket) const {
  const Millis lapse = DecodeTime(ticket);
  if (!cache_.start || lapse < cache_.latest - kPeriod) return false;
  const std::optional<std::string> row = rows_.Get(Row(Space::kWatch, TimedName(lapse, key)));
  return row && TimedName(lapse, *row) == ticket;
}

void Watches::OnWrite(std::string_view key) {
  if (!cache_.start) return;
  for (const Millis lapse : {cache_.latest - kPeriod, cache_.latest}) {
    if (lapse >= cache_.earliest()) rows_.Delete(Row(Space::kWatch, TimedName(lapse, key)));
  }
}

void Watches::Sweep(Millis now) {
  if (!cache_.start || cache_.earliest() >= now) return;
  DueRows due = FindDueRows(rows_, Space::kWatch, *cache_.start, now, kSweepKeys);
  for (const std::string& name : due.names) rows_.Delete(Row(Space::kWatch, name));
  cache_.start = std::move(due.next);
  if (!cache_.start) cache_.latest = 0;  // As Load would find it.
  Save();
}

}  // namespace kv
