#include "kv/store.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

#include "kv/describe.h"
#include "kv/exec.h"
#include "kv/glob.h"
#include "kv/record.h"
#include "kv/resp.h"
#include "kv/slice.h"
#include "kv/writes.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;

// Keys that expire within one such step share a sweep.
constexpr Millis kSweepStep = 100;

Result<std::string> ApplyAny(Keyspace& keys, std::string_view value, synod::Position position,
                             Millis now) {
  const Result<Record> record = Decode(value);
  if (!record.ok()) return record.status();
  const Record& command = record.value();
  if (command.kind == Kind::kWatch) return ApplyWatch(keys, command, position, now);
  return command.kind == Kind::kExec ? ApplyExec(keys, command, now) : Apply(keys, command, now);
}

}  // namespace

Result<std::string> Store::Apply(const synod::Command& command, synod::Keys& rows) {
  Keyspace keys(rows, cache_);
  const Millis now = std::max(keys.clock(), SinceEpoch(command.time));
  Result<std::string> reply = ApplyAny(keys, command.value, command.position, now);
  // Trying again would not mend a record. Stopping tells the clients at once.
  if (!reply.ok()) throw std::runtime_error(reply.status().message());
  keys.SetClock(now);
  large_values_.Forget();
  return reply;
}

Findings Store::Inquire(const Inquiry& inquiry) const {
  Result<Findings> found =
      ReadKeys([&](const synod::Keys& rows) { return Inquire(inquiry, rows); });
  return found.ok() ? std::move(found).value() : Findings{found.status()};
}

Findings Store::Inquire(const Inquiry& inquiry, const synod::Keys& rows) const {
  const KeyspaceReader keys(rows, cache_);
  const Millis now = std::max(keys.clock(), inquiry.now);
  Findings findings;
  std::size_t value_bytes = 0;
  std::size_t reply_bytes = 0;
  for (const Question& question : inquiry.questions) {
    const std::size_t room = inquiry.limit - reply_bytes;
    if (question.probe == Probe::kValue && large_values_.SizeOf(question.key, now) > room) break;
    const Item item = keys.Find(question.key, keys.clock());
    large_values_.Note(item);
    if (item.live_deadline() != kNever && item.deadline < now) return {.needs_sweep = true};
    std::string reply = Describe(item, question.probe, now);
    if (reply.size() > room) break;
    reply_bytes += reply.size();
    value_bytes += item.value ? item.value->size() : 0;
    findings.replies.push_back(std::move(reply));
    if (!inquiry.all_or_none && value_bytes > kAnswerBytes) break;
  }
  if (inquiry.all_or_none && findings.replies.size() < inquiry.questions.size()) return {};
  return findings;
}

Page Store::List(const Listing& listing, const synod::Keys& rows) const {
  const KeyspaceReader keys(rows, cache_);
  const Glob glob(listing.pattern);
  const std::string from = rows.Get(Row(Space::kValue, BookmarkKey(listing.bookmark))).value_or("");
  Page page;
  std::size_t room = listing.limit;
  page.next = VisitSlice(rows, glob.prefix(), from, listing.count, [&](std::string_view key) {
    if (glob.Matches(key)) {
      const Millis deadline = keys.FindDeadline(key).deadline;
      if (deadline == kNever || deadline >= keys.clock()) {
        page.needs_sweep = deadline != kNever && deadline < listing.now;
        if (page.needs_sweep || ListedBytes(key) > room) return false;
        room -= ListedBytes(key);
        page.keys.emplace_back(key);
      }
    }
    ++page.examined;
    return true;
  });
  return page;
}

Result<std::string> Store::Answer(std::string_view query, const synod::Keys& rows) const {
  const Result<Record> record = Decode(query);
  if (!record.ok()) return record.status();
  if (record.value().kind == Kind::kCount) return EncodeCount(cache_.count.Advance(rows));
  if (record.value().kind == Kind::kListing) {
    const Result<Listing> listing = DecodeListing(record.value());
    if (!listing.ok()) return listing.status();
    return EncodePage(List(listing.value(), rows));
  }
  const Result<Inquiry> inquiry = DecodeInquiry(record.value());
  if (!inquiry.ok()) return inquiry.status();
  return EncodeFindings(Inquire(inquiry.value(), rows));
}

void Store::Load(const synod::Keys& rows) {
  large_values_.Forget();
  cache_ = KeyspaceCache::Load(rows);
}

// After a failed read the time is too early, and the sweep that comes then makes the same read.
std::optional<std::chrono::system_clock::time_point> Store::NextWakeUp() const {
  using Time = std::chrono::system_clock::time_point;
  Millis due = 0;
  static_cast<void>(ReadKeys([&](const synod::Keys& rows) {
    due = cache_.NextSweep();
    cache_.FindFirstDeadline(rows);
    return due = cache_.NextSweep();
  }));
  if (due == kNever || due > SinceEpoch(Time::max()) - kSweepStep) return std::nullopt;
  return Time(std::chrono::milliseconds((due / kSweepStep + 1) * kSweepStep));
}

Status Store::WakeUp(const synod::Command& command) {
  const std::string record = Encode({Kind::kSweep, {}});
  synod::Command sweep = command;
  sweep.value = record;
  return Execute(sweep).status();
}

void RegisterStore(synod::Options& options) {
  synod::RegisterLevelDbStateMachine(
      options, kStoreSmid, [](synod::GroupId) { return std::make_unique<Store>(); },
      DatabaseOptions());
}

}  // namespace kv
