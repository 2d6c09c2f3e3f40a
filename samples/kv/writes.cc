#include "kv/writes.h"

#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "kv/due_rows.h"
#include "kv/record.h"
#include "kv/resp.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;
using Fields = std::vector<std::string_view>;

// The last two fields of kSetWith and kExpire.
struct Terms {
  std::int64_t flags;
  Millis deadline;  // Only with kFromNow or kFromEpoch. It may be negative.

  bool has(int any) const { return (flags & any) != 0; }
};

std::optional<Terms> ParseTerms(const Fields& fields, int allowed, Millis now) {
  const std::optional<std::int64_t> flags = ParseInteger(fields[fields.size() - 2]);
  const std::optional<Millis> millis = ParseInteger(fields.back());
  if (!flags || !millis || (*flags & ~(allowed | kFromNow | kFromEpoch)) != 0) return std::nullopt;
  Terms terms{*flags, *millis};
  if (terms.has(kFromNow) && __builtin_add_overflow(now, *millis, &terms.deadline)) {
    terms.deadline = INT64_MAX;
  }
  return terms;
}

std::string SetWith(Keyspace& keys, const Item& old, std::string_view value, const Terms& terms) {
  const bool refused = terms.has(old.value ? kNx : kXx);
  if (!refused) {
    const Millis kept = terms.has(kKeepTtl) ? old.live_deadline() : kNever;
    keys.Put(old, std::string(value), terms.has(kFromNow | kFromEpoch) ? terms.deadline : kept);
  }
  if (terms.has(kReturnOld)) return ValueReply(old.value);
  return std::string(refused ? kNilReply : kOkReply);
}

// To GT and LT, no deadline is the latest of all.
std::string Expire(Keyspace& keys, const Item& old, const Terms& terms, Millis now) {
  const bool refused = old.deadline == kNever
                           ? terms.has(kXx | kGt)
                           : terms.has(kNx) || (terms.has(kGt) && terms.deadline <= old.deadline) ||
                                 (terms.has(kLt) && terms.deadline >= old.deadline);
  if (!old.value || refused) return IntegerReply(0);
  terms.deadline <= now ? keys.Remove(old) : keys.SetDeadline(old, terms.deadline);
  return IntegerReply(1);
}

std::string Persist(Keyspace& keys, const Item& old) {
  if (old.live_deadline() == kNever) return IntegerReply(0);
  keys.SetDeadline(old, kNever);
  return IntegerReply(1);
}

std::string GetDel(Keyspace& keys, const Item& old) {
  if (old.value) keys.Remove(old);
  return ValueReply(old.value);
}

std::string IncrBy(Keyspace& keys, const Item& old, std::int64_t amount) {
  const std::optional<std::int64_t> number = old.value ? ParseInteger(*old.value) : 0;
  if (!number) return ErrorReply(kNotAnInteger);
  std::int64_t sum = 0;
  if (__builtin_add_overflow(*number, amount, &sum)) {
    return ErrorReply("ERR increment or decrement would overflow");
  }
  keys.Put(old, std::to_string(sum), old.live_deadline());
  return IntegerReply(sum);
}

std::string Append(Keyspace& keys, Item& old, std::string_view suffix) {
  const Millis deadline = old.live_deadline();
  std::string value = std::exchange(old.value, std::nullopt).value_or("");
  const std::size_t size = value.size() + suffix.size();
  if (size > kMaxValueBytes) return ErrorReply("ERR string exceeds maximum allowed size (16 MiB)");
  value += suffix;
  keys.Put(old, std::move(value), deadline);
  return IntegerReply(static_cast<std::int64_t>(size));
}

Result<std::string> ApplyToOneKey(Keyspace& keys, const Record& command, Millis now) {
  const auto& [kind, fields] = command;
  if (fields.empty()) return Unexpected(command);
  Item old = keys.Find(fields[0], now);
  if (kind == Kind::kIncr && fields.size() == 1) return IncrBy(keys, old, 1);
  if (kind == Kind::kAppend && fields.size() == 2) return Append(keys, old, fields[1]);
  if (kind == Kind::kGetDel && fields.size() == 1) return GetDel(keys, old);
  if (kind == Kind::kPersist && fields.size() == 1) return Persist(keys, old);
  if (kind == Kind::kIncrBy && fields.size() == 2) {
    if (const auto amount = ParseInteger(fields[1])) return IncrBy(keys, old, *amount);
  } else if (kind == Kind::kSetWith && fields.size() == 4) {
    const auto terms = ParseTerms(fields, kNx | kXx | kReturnOld | kKeepTtl, now);
    if (terms && terms->deadline >= 0) return SetWith(keys, old, fields[1], *terms);
  } else if (kind == Kind::kExpire && fields.size() == 3) {
    const auto terms = ParseTerms(fields, kNx | kXx | kGt | kLt, now);
    if (terms) return Expire(keys, old, *terms, now);
  }
  return Unexpected(command);
}

std::string Del(Keyspace& keys, const Fields& names, Millis now) {
  std::vector<Item> present;
  for (const std::string_view key : std::set(names.begin(), names.end())) {
    const Item old = keys.Find(key, now);
    if (old.value) present.push_back({.key = key, .deadline = old.deadline});
  }
  for (const Item& old : present) keys.Remove(old);
  return IntegerReply(std::ssize(present));
}

std::string SetPairs(Keyspace& keys, const Fields& pairs, bool only_new, Millis now) {
  std::vector<Item> olds;
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    olds.push_back(only_new ? keys.Find(pairs[i], now) : keys.FindDeadline(pairs[i]));
    if (olds.back().value) return IntegerReply(0);
  }
  for (std::size_t i = 0; i < olds.size(); ++i) {
    keys.Put(olds[i], std::string(pairs[2 * i + 1]), kNever);
  }
  return only_new ? IntegerReply(1) : std::string(kOkReply);
}

}  // namespace

Status Unexpected(const Record& record) {
  return {synod::StatusCode::kUnsupported,
          "unexpected record of kind " + std::to_string(static_cast<int>(record.kind)) + " with " +
              std::to_string(record.fields.size()) + " fields, which may need a newer synod-kv"};
}

Result<std::string> Apply(Keyspace& keys, const Record& command, Millis now) {
  const auto& [kind, fields] = command;
  if (kind < Kind::kSet || kind > Kind::kSeal) return Unexpected(command);
  if (kind == Kind::kDel) return Del(keys, fields, now);
  if ((kind == Kind::kSet && fields.size() == 2) ||
      ((kind == Kind::kMset || kind == Kind::kMsetNx) && fields.size() % 2 == 0)) {
    return SetPairs(keys, fields, kind == Kind::kMsetNx, now);
  }
  if (kind == Kind::kSweep && fields.empty()) {
    keys.Sweep(now, kSweepKeys);
    keys.watches().Sweep(now);
    return std::string(kOkReply);
  }
  if (kind == Kind::kSeal && fields.empty()) {
    keys.Seal();
    return std::string(kOkReply);
  }
  return ApplyToOneKey(keys, command, now);
}

}  // namespace kv
