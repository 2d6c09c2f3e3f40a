#include "kv/exec.h"

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "kv/describe.h"
#include "kv/due_rows.h"
#include "kv/record.h"
#include "kv/resp.h"
#include "kv/writes.h"

namespace kv {
namespace {

using synod::Result;

// A token is the key's deadline at the WATCH, and then the ticket from Watches. The deadline is
// needed because a key expires without a write.
Result<bool> IsUnchanged(Keyspace& keys, const Record& watched, Millis now) {
  if (watched.fields.size() != 2 || watched.fields[1].size() < kNumberBytes) {
    return Unexpected(watched);
  }
  const std::string_view token = watched.fields[1];
  const Millis deadline = DecodeTime(token);
  if (deadline != kNever && deadline < now) return false;
  return keys.watches().Holds(watched.fields[0], token.substr(kNumberBytes));
}

// May stop early once the reply is over `limit`.
Result<std::string> ApplyRead(const Keyspace& keys, const Record& read, Millis now,
                              std::size_t limit) {
  if (read.fields.size() < 2) return Unexpected(read);
  const std::int64_t number = ParseInteger(read.fields[0]).value_or(-1);
  if (number < 0 || number > static_cast<int>(Probe::kPttl)) return Unexpected(read);
  const auto probe = static_cast<Probe>(number);
  const std::span names = std::span(read.fields).subspan(1);
  std::string reply = read.kind == Kind::kReadArray ? ArrayHeader(names.size()) : "";
  std::int64_t present = 0;
  for (const std::string_view key : names) {
    const Item item = keys.Find(key, now);
    present += item.value ? 1 : 0;
    reply += Describe(item, probe, now);
    if (probe != Probe::kExists && reply.size() > limit) break;
  }
  return probe == Probe::kExists ? IntegerReply(present) : std::move(reply);
}

Result<std::string> ApplyStep(Keyspace& keys, const Record& step, Millis now, std::size_t limit) {
  if (step.kind == Kind::kRead || step.kind == Kind::kReadArray) {
    return ApplyRead(keys, step, now, limit);
  }
  if (step.kind == Kind::kReply && step.fields.size() == 1) return std::string(step.fields[0]);
  if (step.kind >= Kind::kSweep) return Unexpected(step);
  return Apply(keys, step, now);
}

Result<std::string> ApplySteps(Keyspace& keys, const std::vector<Record>& steps, Millis now,
                               std::size_t limit) {
  keys.BeginTransaction();
  std::string reply = ArrayHeader(steps.size());
  for (const Record& step : steps) {
    const Result<std::string> own = ApplyStep(keys, step, now, limit);
    if (!own.ok()) return own.status();
    const bool fits = reply.size() + own.value().size() <= limit;
    if (!fits || keys.written_value_bytes() > kMaxTransactionValueBytes) {
      keys.RollBack();
      return fits ? AbortReply("the values that it writes may have 32 MiB together")
                  : std::string(kReplyTooLarge);
    }
    reply += own.value();
  }
  return reply;
}

}  // namespace

std::string ApplyWatch(Keyspace& keys, const Record& command, synod::Position position,
                       Millis now) {
  std::vector<std::string> tokens;
  for (const std::string_view key : command.fields) {
    const Millis deadline = keys.FindDeadline(key).deadline;
    const std::string ticket = keys.watches().Add(key, position, now);
    tokens.push_back(TimedName(deadline < now ? kNever : deadline, ticket));
  }
  return Encode({Kind::kWatch, {tokens.begin(), tokens.end()}});
}

Result<std::string> ApplyExec(Keyspace& keys, const Record& command, Millis now) {
  const std::int64_t limit =
      command.fields.empty() ? -1 : ParseInteger(command.fields[0]).value_or(-1);
  if (limit < 0) return Unexpected(command);
  std::vector<Record> steps;
  for (const std::string_view field : std::span(command.fields).subspan(1)) {
    Result<Record> part = Decode(field);
    if (!part.ok()) return part.status();
    if (part.value().kind != Kind::kWatched) {
      steps.push_back(std::move(part).value());
      continue;
    }
    const Result<bool> unchanged = IsUnchanged(keys, part.value(), now);
    if (!unchanged.ok()) return unchanged.status();
    if (!unchanged.value()) return std::string(kNilArrayReply);
  }
  return ApplySteps(keys, steps, now, limit);
}

}  // namespace kv
