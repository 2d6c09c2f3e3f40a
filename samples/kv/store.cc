#include "kv/store.h"

#include <cstdint>
#include <limits>
#include <optional>

#include "kv/record.h"
#include "kv/resp.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;

constexpr std::string_view kSnapshotPart = "entries";

Status Unexpected(const Record& record) {
  return {synod::StatusCode::kUnsupported,
          "unexpected record of kind " + std::to_string(static_cast<int>(record.kind)) + " with " +
              std::to_string(record.fields.size()) + " fields"};
}

}  // namespace

Result<std::string> Store::Execute(const synod::Command& command) {
  const Result<Record> record = Decode(command.value);
  if (!record.ok()) return record.status();
  const auto& [kind, fields] = record.value();
  if (kind == Kind::kSet && fields.size() == 2) return Set(std::string(fields[0]), fields[1]);
  if (kind == Kind::kDel) return Del(fields);
  if (kind == Kind::kIncr && fields.size() == 1) return Incr(std::string(fields[0]));
  if (kind == Kind::kAppend && fields.size() == 2) return Append(std::string(fields[0]), fields[1]);
  return Unexpected(record.value());
}

Result<std::string> Store::Query(std::string_view query) const {
  const Result<Record> record = Decode(query);
  if (!record.ok()) return record.status();
  if (record.value().kind != Kind::kGet) return Unexpected(record.value());
  std::vector<std::string> replies;
  std::size_t bytes = 0;
  for (const std::string_view key : record.value().fields) {
    const auto found = values_.find(std::string(key));
    replies.push_back(found == values_.end() ? std::string(kNilReply) : BulkReply(found->second));
    bytes += replies.back().size();
    if (bytes > kAnswerBytes) break;
  }
  return Encode({Kind::kReplies, {replies.begin(), replies.end()}});
}

Result<synod::Snapshot> Store::TakeSnapshot() {
  Record entries{Kind::kEntries, {}};
  for (const auto& [key, value] : values_) {
    entries.fields.emplace_back(key);
    entries.fields.emplace_back(value);
  }
  return synod::Snapshot([bytes = Encode(entries)](synod::SnapshotWriter& out) {
    return out.Append(kSnapshotPart, bytes);
  });
}

Status Store::Restore(synod::SnapshotReader& in) {
  const Result<std::string> bytes = in.ReadAll(kSnapshotPart);
  if (!bytes.ok()) return bytes.status();
  const Result<Record> record = Decode(bytes.value());
  if (!record.ok()) return record.status();
  const auto& [kind, fields] = record.value();
  if (kind != Kind::kEntries || fields.size() % 2 != 0) return Unexpected(record.value());
  values_.clear();
  for (std::size_t i = 0; i < fields.size(); i += 2) values_.emplace(fields[i], fields[i + 1]);
  return Status::Ok();
}

std::string Store::Set(const std::string& key, std::string_view value) {
  values_.insert_or_assign(key, std::string(value));
  return std::string(kOkReply);
}

std::string Store::Del(const std::vector<std::string_view>& keys) {
  std::size_t deleted = 0;
  for (const std::string_view key : keys) deleted += values_.erase(std::string(key));
  return IntegerReply(static_cast<std::int64_t>(deleted));
}

std::string Store::Incr(const std::string& key) {
  std::string& value = values_.try_emplace(key, "0").first->second;
  const std::optional<std::int64_t> number = ParseInteger(value);
  if (!number) return ErrorReply("ERR value is not an integer or out of range");
  if (*number == std::numeric_limits<std::int64_t>::max()) {
    return ErrorReply("ERR increment or decrement would overflow");
  }
  value = std::to_string(*number + 1);
  return IntegerReply(*number + 1);
}

std::string Store::Append(const std::string& key, std::string_view suffix) {
  const auto found = values_.find(key);
  const std::size_t size = (found == values_.end() ? 0 : found->second.size()) + suffix.size();
  if (size > kMaxValueBytes) return ErrorReply("ERR string exceeds maximum allowed size (16 MiB)");
  values_[key] += suffix;
  return IntegerReply(static_cast<std::int64_t>(size));
}

}  // namespace kv
