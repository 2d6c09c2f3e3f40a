#include "kv/store.h"

#include <cstdint>
#include <limits>
#include <optional>
#include <set>

#include "kv/record.h"
#include "kv/resp.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;

Status Unexpected(const Record& record) {
  return {synod::StatusCode::kUnsupported,
          "unexpected record of kind " + std::to_string(static_cast<int>(record.kind)) + " with " +
              std::to_string(record.fields.size()) + " fields"};
}

}  // namespace

Result<std::string> Store::Execute(const synod::Command& command) {
  if (Status whole = shard_.CheckWhole(); !whole.ok()) return whole;
  if (shard_.full()) {
    if (Status flushed = shard_.Flush(); !flushed.ok()) return flushed;
  }
  Result<std::string> reply = Apply(command.value);
  if (!reply.ok()) return reply;
  shard_.SetPosition(command.position);
  // Many groups may be in mid-instance at once. A failure here shows in the next call.
  if (shard_.full()) static_cast<void>(shard_.Flush());
  return reply;
}

Result<std::string> Store::Query(std::string_view query) const {
  if (Status whole = shard_.CheckWhole(); !whole.ok()) return whole;
  const Result<Record> record = Decode(query);
  if (!record.ok()) return record.status();
  if (record.value().kind != Kind::kGet) return Unexpected(record.value());
  std::vector<std::string> replies;
  std::size_t bytes = 0;
  for (const std::string_view key : record.value().fields) {
    const auto found = shard_.Get(key);
    if (!found.ok()) return found.status();
    replies.push_back(found.value() ? BulkReply(*found.value()) : std::string(kNilReply));
    bytes += replies.back().size();
    if (bytes > kAnswerBytes) break;
  }
  return Encode({Kind::kReplies, {replies.begin(), replies.end()}});
}

Result<std::string> Store::Apply(std::string_view bytes) {
  const Result<Record> record = Decode(bytes);
  if (!record.ok()) return record.status();
  const auto& [kind, fields] = record.value();
  if (kind == Kind::kSet && fields.size() == 2) {
    shard_.Set(fields[0], std::string(fields[1]));
    return std::string(kOkReply);
  }
  if (kind == Kind::kDel) return Del(fields);
  if (kind == Kind::kIncr && fields.size() == 1) return Incr(fields[0]);
  if (kind == Kind::kAppend && fields.size() == 2) return Append(fields[0], fields[1]);
  return Unexpected(record.value());
}

Result<std::string> Store::Del(const std::vector<std::string_view>& keys) {
  std::set<std::string_view> present;
  for (const std::string_view key : keys) {
    const auto found = shard_.Get(key);
    if (!found.ok()) return found.status();
    if (found.value()) present.insert(key);
  }
  for (const std::string_view key : present) shard_.Set(key, std::nullopt);
  return IntegerReply(std::ssize(present));
}

Result<std::string> Store::Incr(std::string_view key) {
  const auto found = shard_.Get(key);
  if (!found.ok()) return found.status();
  const std::optional<std::int64_t> number = found.value() ? ParseInteger(*found.value()) : 0;
  if (!number) return ErrorReply("ERR value is not an integer or out of range");
  if (*number == std::numeric_limits<std::int64_t>::max()) {
    return ErrorReply("ERR increment or decrement would overflow");
  }
  shard_.Set(key, std::to_string(*number + 1));
  return IntegerReply(*number + 1);
}

Result<std::string> Store::Append(std::string_view key, std::string_view suffix) {
  auto found = shard_.Get(key);
  if (!found.ok()) return found.status();
  std::string value = std::move(found).value().value_or("");
  const std::size_t size = value.size() + suffix.size();
  if (size > kMaxValueBytes) return ErrorReply("ERR string exceeds maximum allowed size (16 MiB)");
  value += suffix;
  shard_.Set(key, std::move(value));
  return IntegerReply(static_cast<std::int64_t>(size));
}

}  // namespace kv
