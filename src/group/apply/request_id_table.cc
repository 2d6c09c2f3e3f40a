#include "group/apply/request_id_table.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "group/format/apply_state.h"
#include "group/format/stored_time.h"

namespace synod {
namespace {

// About what an id takes in memory beside its own bytes and its result. It decides which requests
// are executed, so it can never change.
constexpr std::uint64_t kIdOverheadBytes = 200;

constexpr int kLongestWalk = 4096;  // The most expired ids that ResultBytes visits on the loop.

void PutSized(std::string& out, std::string_view bytes) {
  PutVarint(out, bytes.size());
  out += bytes;
}

}  // namespace

void RequestIdTable::Expire(WallTime time) {
  const MutexLock ids_lock(ids_mutex_);
  for (; !expiries_.empty() && expiries_.begin()->first < time;
       expiries_.erase(expiries_.begin())) {
    const Ids::iterator id = expiries_.begin()->second;
    forgotten_through_ = std::max(forgotten_through_, id->second.since);
    id_bytes_ -= kIdOverheadBytes + id->first.size();
    result_bytes_ -= id->second.outcome.size();
    ids_.erase(id);
  }
  SYNOD_CHECK(ids_.size() == expiries_.size());
}

// Id::since is never before the `first_tried` that came with the id. So however wrong the caller's
// clock is, an unknown id whose `first_tried` is after `forgotten_through_` cannot have expired,
// and must be new.
std::optional<Outcome> RequestIdTable::Judge(const ClientRequest& request, WallTime time,
                                             std::uint64_t result_bytes) const {
  using enum Outcome::Kind;
  const MutexLock lock(ids_mutex_);
  if (const auto id = ids_.find(request.id); id != ids_.end()) {
    Decoder in(id->second.outcome);
    Outcome first = TakeOutcome(in);
    if (first.kind == kExecuted) first.kind = kRepeated;
    return first;
  }
  if (const std::optional<WallTime>& tried = request.first_tried) {
    if (*tried <= forgotten_through_ || After(*tried, request.keep) < time) return {{kTooLate}};
    if (*tried > After(time, request.keep)) return {{kTooEarly}};
  }
  const std::uint64_t needed = id_bytes_ + kIdOverheadBytes + request.id.size();
  if (needed > request.max_bytes || result_bytes > request.max_bytes - needed) {
    return {{kTableFull}};
  }
  return std::nullopt;
}

void RequestIdTable::Remember(const ClientRequest& request, WallTime time, const Outcome& outcome) {
  Id id{std::max(time, request.first_tried.value_or(time)), {}};
  PutOutcome(id.outcome, outcome);
  const WallTime expiry = After(id.since, request.keep);
  used_ = true;
  const MutexLock lock(ids_mutex_);
  AddId(request.id, std::move(id), expiry);
}

void RequestIdTable::AddId(std::string_view id, Id value, WallTime expiry) {
  const auto [place, added] = ids_.emplace(id, std::move(value));
  if (!added) return;
  expiries_.emplace_hint(expiries_.end(), expiry, place);
  last_expiry_ = std::max(last_expiry_.load(), expiry);
  id_bytes_ += kIdOverheadBytes + id.size();
  result_bytes_ += place->second.outcome.size();
}

void RequestIdTable::NotePassedOver(Position position) {
  used_ = true;
  const MutexLock lock(passed_over_mutex_);
  passed_over_.insert(passed_over_.end(), position);
}

void RequestIdTable::NoteExecuted(Position position) {
  const MutexLock lock(passed_over_mutex_);
  passed_over_.erase(position);
}

bool RequestIdTable::WasPassedOver(Position position) const {
  const MutexLock lock(passed_over_mutex_);
  return passed_over_.contains(position);
}

std::uint64_t RequestIdTable::ResultBytes(WallTime time) const {
  if (last_expiry_.load() < time) return 0;
  if (!ids_mutex_.TryLock()) return result_bytes_;
  std::uint64_t bytes = result_bytes_;
  auto next = expiries_.begin();
  for (int left = kLongestWalk; left > 0 && next != expiries_.end() && next->first < time; --left) {
    bytes -= (next++)->second->second.outcome.size();
  }
  ids_mutex_.Unlock();
  return bytes;
}

void RequestIdTable::ForEachId(
    const std::function<void(std::string_view, std::string_view)>& visit) const {
  const MutexLock lock(ids_mutex_);
  for (const auto& [id, value] : ids_) visit(id, value.outcome);
}

void RequestIdTable::Encode(InstanceId trimmed, std::string& out) {
  const MutexLock ids_lock(ids_mutex_);
  PutWallTime(out, forgotten_through_);
  PutVarint(out, expiries_.size());
  for (const auto& [expiry, id] : expiries_) {
    PutWallTime(out, expiry);
    PutWallTime(out, id->second.since);
    PutSized(out, id->first);
    PutSized(out, id->second.outcome);
  }
  const MutexLock lock(passed_over_mutex_);
  passed_over_.erase(passed_over_.begin(), passed_over_.upper_bound(EndOf(trimmed)));
  PutVarint(out, passed_over_.size());
  for (const Position position : passed_over_) {
    PutVarint(out, position.instance);
    PutVarint(out, position.index);
  }
}

void RequestIdTable::Decode(Decoder& in, InstanceId instance) {
  used_ = true;
  const MutexLock ids_lock(ids_mutex_);
  forgotten_through_ = TakeWallTime(in);
  for (std::uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    const WallTime expiry = TakeWallTime(in);
    const WallTime since = TakeWallTime(in);
    const std::string_view id = in.Take(in.Varint());
    AddId(id, {since, std::string(in.Take(in.Varint()))}, expiry);
  }
  const MutexLock lock(passed_over_mutex_);
  passed_over_.erase(passed_over_.begin(), passed_over_.upper_bound(EndOf(instance)));
  for (std::uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    passed_over_.insert(Position{in.Varint(), static_cast<std::uint32_t>(in.Varint())});
  }
}

// `passed_over_` stays, since a reader of the log may ask about it before the reloaded state has
// got that far. Decode and the replay correct it.
void RequestIdTable::Clear() {
  const MutexLock ids_lock(ids_mutex_);
  expiries_.clear();
  ids_.clear();
  id_bytes_ = result_bytes_ = 0;
  forgotten_through_ = last_expiry_ = WallTime::min();
}

}  // namespace synod
