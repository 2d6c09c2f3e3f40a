#include "group/apply/routed_outcomes.h"

#include <chrono>

#include "group/format/stored_time.h"

namespace synod {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
constexpr std::size_t kPageBytes = std::size_t{1} << 20;

// How long a caller's last outcomes are kept at least, since no later proposal acknowledges them.
constexpr Duration kCallerPatience = std::chrono::minutes(10);

}  // namespace

void RoutedOutcomes::Expire(WallTime time) {
  const MutexLock lock(mutex_);
  if (time < next_sweep_) return;
  next_sweep_ = After(time, kCallerPatience / 10);
  std::erase_if(callers_, [&](const auto& entry) {
    return After(entry.second.last_call, kCallerPatience) < time;
  });
}

void RoutedOutcomes::Keep(const ApplyState::Proposal& proposal, const ApplyState::Session& session,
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
  // A chunk that is partly acknowledged takes no more, so that it can soon be freed.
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

std::optional<RoutedOutcomes::Page> RoutedOutcomes::ReadPage(DirectoryId directory,
                                                             std::uint64_t from) {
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

void RoutedOutcomes::Encode(std::string& out) const {
  const MutexLock lock(mutex_);
  PutVarint(out, callers_.size());
  for (const auto& [directory, caller] : callers_) {
    PutFixed(out, directory.value());
    PutFixed(out, caller.start.value());
    PutWallTime(out, caller.last_call);
    PutVarint(out, caller.session.start_count);
    PutVarint(out, caller.session.consumed);
    PutVarint(out, caller.chunks.size());
    for (const Chunk& chunk : caller.chunks) {
      PutVarint(out, chunk.first);
      PutVarint(out, chunk.count);
      PutVarint(out, chunk.outcomes.size());
      out += chunk.outcomes;
    }
  }
}

void RoutedOutcomes::Decode(Decoder& in) {
  const MutexLock lock(mutex_);
  for (std::uint64_t left = in.Varint(); left > 0 && in.ok(); --left) {
    Caller& caller = callers_[DirectoryId{in.Fixed<std::uint64_t>()}];
    caller.start = StartId{in.Fixed<std::uint64_t>()};
    caller.last_call = TakeWallTime(in);
    caller.session = {in.Varint(), in.Varint()};
    for (std::uint64_t chunks = in.Varint(); chunks > 0 && in.ok(); --chunks) {
      caller.chunks.push_back({in.Varint(), in.Varint(), std::string(in.Take(in.Varint()))});
      caller.bytes += caller.chunks.back().outcomes.size();
    }
  }
}

void RoutedOutcomes::Clear() {
  const MutexLock lock(mutex_);
  callers_.clear();
}

}  // namespace synod
