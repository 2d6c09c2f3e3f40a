#include "group/apply/result_table.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "base/check.h"

namespace synod {
namespace {

// About what an id takes in memory beside its own bytes and its result. It decides which requests
// are executed, so it can never change.
constexpr std::uint64_t kIdOverheadBytes = 200;

constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
constexpr std::size_t kPageBytes = std::size_t{1} << 20;

constexpr int kLongestWalk = 4096;  // Over the ids, on the loop.

// A caller's last outcomes stay for so long, since no later proposal says that it has them.
constexpr Duration kCallerPatience = std::chrono::minutes(10);

WallTime Later(WallTime time, Duration by) {
  return time > WallTime::max() - by ? WallTime::max() : time + by;
}

void PutTime(std::string& out, WallTime time) {
  PutFixed(out, Duration(time.time_since_epoch()).count());
}

WallTime TakeTime(Decoder& in) { return WallTime(Duration(in.Fixed<std::int64_t>())); }

void PutSized(std::string& out, std::string_view bytes) {
  PutVarint(out, bytes.size());
  out += bytes;
}

}  // namespace

void ResultTable::Expire(WallTime time) {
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
  const MutexLock lock(mutex_);
  if (time < next_sweep_) return;
  next_sweep_ = Later(time, kCallerPatience / 10);
  std::erase_if(callers_, [&](const auto& entry) {
    return Later(entry.second.last_call, kCallerPatience) < time;
  });
}

// An id is kept from no earlier than the `first_tried` that came with it. So however wrong the
// caller's clock is, a try whose `first_tried` is later than all that is forgotten is the first.
std::optional<Outcome> ResultTable::Judge(const ClientRequest& request, WallTime time,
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
    if (*tried <= forgotten_through_ || Later(*tried, request.keep) < time) return {{kTooLate}};
    if (*tried > Later(time, request.keep)) return {{kTooEarly}};
  }
  const std::uint64_t needed = id_bytes_ + kIdOverheadBytes + request.id.size();
  if (needed > request.max_bytes || result_bytes > request.max_bytes - needed) {
    return {{kTableFull}};
  }
  return std::nullopt;
}

void ResultTable::Remember(const ClientRequest& request, WallTime time, const Outcome& outcome) {
  Id id{std::max(time, request.first_tried.value_or(time)), {}};
  PutOutcome(id.outcome, outcome);
  const WallTime expiry = Later(id.since, request.keep);
  used_ = true;
  const MutexLock lock(ids_mutex_);
  AddId(request.id, std::move(id), expiry);
}

void ResultTable::AddId(std::string_view id, Id value, WallTime expiry) {
  const auto [place, added] = ids_.emplace(id, std::move(value));
  if (!added) return;
  expiries_.emplace_hint(expiries_.end(), expiry, place);
  last_expiry_ = std::max(last_expiry_.load(), expiry);
  id_bytes_ += kIdOverheadBytes + id.size();
  result_bytes_ += place->second.outcome.size();
}

void ResultTable::NotePassedOver(Position position) {
  used_ = true;
  const MutexLock lock(mutex_);
  passed_over_.insert(passed_over_.end(), position);
}

bool ResultTable::WasPassedOver(Position position) const {
  const MutexLock lock(mutex_);
  return passed_over_.contains(position);
}

void ResultTable::Keep(const ApplyState::Proposal& proposal, const ApplyState::Session& session,
                       WallTime time, const Outcome* outcome) {
  used_.store(true, std::memory_order_relaxed);
  const MutexLock lock(mutex_);
  Caller& caller = callers_[proposal.directory];
  if (caller.session.start_count != session.start_count) caller = {};
  caller.session = session;
  caller.last_call = time;
  if (outcome == nullptr) return;
  if (caller.start == StartId{}) caller.start = proposal.routed;
  std::deque<Chunk>& chunks = caller.chunks;
  while (!chunks.empty() && chunks.front().first + chunks.front().count <= proposal.floor) {
    caller.bytes -= chunks.front().outcomes.size();
    chunks.pop_front();
  }
  const Outcome lost;
  if (caller.bytes + outcome->result.size() > kMaxAnswerBytes) outcome = &lost;
  // A chunk that the floor has entered takes no more, so that it can go soon.
  const bool fits = !chunks.empty() && !chunks.back().sealed &&
                    chunks.back().first >= proposal.floor &&
                    chunks.back().first + chunks.back().count == proposal.sequence &&
                    chunks.back().outcomes.size() + outcome->result.size() < kChunkBytes;
  if (!fits) chunks.push_back({proposal.sequence});
  ++chunks.back().count;
  caller.bytes -= chunks.back().outcomes.size();
  PutOutcome(chunks.back().outcomes, *outcome);
  caller.bytes += chunks.back().outcomes.size();
}

std::optional<ResultTable::Page> ResultTable::ReadPage(DirectoryId directory, std::uint64_t from) {
  const MutexLock lock(mutex_);
  const auto caller = callers_.find(directory);
  if (caller == callers_.end()) return std::nullopt;
  Page page{caller->second.session, caller->second.start, caller->second.session.consumed + 1};
  for (Chunk& chunk : caller->second.chunks) {
    if (chunk.first + chunk.count <= from) continue;
    if (page.count == 0) {
      page.first = chunk.first;
    } else if (chunk.first != page.first + page.count ||
               page.outcomes.size() + chunk.outcomes.size() > kPageBytes) {
      break;
    }
    chunk.sealed = true;
    page.count += chunk.count;
    page.outcomes += chunk.outcomes;
  }
  return page;
}

std::uint64_t ResultTable::ResultBytes(WallTime time) const {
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

void ResultTable::ForEachId(
    const std::function<void(std::string_view, std::string_view)>& visit) const {
  const MutexLock lock(ids_mutex_);
  for (const auto& [id, value] : ids_) visit(id, value.outcome);
}

std::string ResultTable::Encode(InstanceId trimmed) {
  const MutexLock ids_lock(ids_mutex_);
  std::string out;
  PutTime(out, forgotten_through_);
  PutVarint(out, expiries_.size());
  for (const auto& [expiry, id] : expiries_) {
    PutTime(out, expiry);
    PutTime(out, id->second.since);
    PutSized(out, id->first);
    PutSized(out, id->second.outcome);
  }
  const MutexLock lock(mutex_);
  passed_over_.erase(passed_over_.begin(), passed_over_.upper_bound(EndOf(trimmed)));
  PutVarint(out, passed_over_.size());
  for (const Position position : passed_over_) {
    PutVarint(out, position.instance);
    PutVarint(out, position.index);
  }
  PutVarint(out, callers_.size());
  for (const auto& [directory, caller] : callers_) {
    PutFixed(out, directory.value());
    PutFixed(out, caller.start.value());
    PutTime(out, caller.last_call);
    PutVarint(out, caller.session.start_count);
    PutVarint(out, caller.session.consumed);
    PutVarint(out, caller.chunks.size());
    for (const Chunk& chunk : caller.chunks) {
      PutVarint(out, chunk.first);
      PutVarint(out, chunk.count);
      PutSized(out, chunk.outcomes);
    }
  }
  return out;
}

bool ResultTable::Decode(std::string_view bytes) {
  Clear();
  used_ = true;
  const MutexLock ids_lock(ids_mutex_);
  Decoder in(bytes);
  forgotten_through_ = TakeTime(in);
  for (std::uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    const WallTime expiry = TakeTime(in);
    const WallTime since = TakeTime(in);
    const std::string_view id = in.Take(in.Varint());
    AddId(id, {since, std::string(in.Take(in.Varint()))}, expiry);
  }
  const MutexLock lock(mutex_);
  for (std::uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    passed_over_.insert(Position{in.Varint(), static_cast<std::uint32_t>(in.Varint())});
  }
  for (std::uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    Caller& caller = callers_[DirectoryId{in.Fixed<std::uint64_t>()}];
    caller.start = StartId{in.Fixed<std::uint64_t>()};
    caller.last_call = TakeTime(in);
    caller.session = {in.Varint(), in.Varint()};
    for (std::uint64_t chunks = in.Varint(); chunks > 0 && in.ok(); --chunks) {
      caller.chunks.push_back({in.Varint(), in.Varint(), std::string(in.Take(in.Varint()))});
      caller.bytes += caller.chunks.back().outcomes.size();
    }
  }
  return in.finished();
}

// What was passed over stays so, and a reader of the log may be ahead of a state that is reloaded.
void ResultTable::Clear() {
  const MutexLock ids_lock(ids_mutex_);
  expiries_.clear();
  ids_.clear();
  id_bytes_ = result_bytes_ = 0;
  forgotten_through_ = last_expiry_ = WallTime::min();
  const MutexLock lock(mutex_);
  callers_.clear();
}

ResultTable& LazyResultTable::Get() {
  ResultTable* table = Find();
  if (table != nullptr) return *table;
  auto fresh = std::make_unique<ResultTable>();
  return table_.compare_exchange_strong(table, fresh.get()) ? *fresh.release() : *table;
}

}  // namespace synod
