#include "kv/replies.h"

#include <algorithm>
#include <utility>

#include "kv/resp.h"

namespace kv {
namespace {

// For a command that was not executed. NOTMEMBER tells a client to send it to another node.
std::string FailureReply(const std::string& what, const synod::Status& failure) {
  const bool elsewhere = failure.code() == synod::StatusCode::kNotMember;
  const bool too_early = failure.code() == synod::StatusCode::kNotUpgraded;
  return ErrorReply((elsewhere ? "NOTMEMBER try another node" : "ERR " + what) +
                    (too_early ? ", because it needs every member upgraded: " : ": ") +
                    failure.message());
}

std::string Listed(const std::vector<synod::NodeId>& nodes) {
  std::string text;
  for (const synod::NodeId id : nodes)
    text += (text.empty() ? "" : ",") + std::to_string(id.value());
  return text;
}

}  // namespace

std::string MembersReply(const synod::GroupMembers& members) {
  if (members.version == 0) return ErrorReply("ERR this node has not met its cluster yet");
  return ArrayReply({"voters", Listed(members.voters), "observers", Listed(members.observers),
                     "version", std::to_string(members.version)});
}

std::string ChangeReply(const synod::MemberChange& change,
                        const synod::Result<synod::ChangeProgress>& outcome) {
  if (outcome.ok()) {
    using enum synod::MemberChange::Kind;
    const bool removes = change.kind == kRemove || change.kind == kReplace;
    if (outcome.value().groups > 0 || removes) return std::string(kOkReply);
    return ErrorReply("ERR nothing was changed: that node is a member of no group");
  }
  const synod::Status& failure = outcome.status();
  if (!failure.outcome_unknown()) return FailureReply("nothing was changed", failure);
  return ErrorReply("UNKNOWN some groups may have changed; repeat the command to go on: " +
                    failure.message());
}

std::string FailedReadReply(const synod::Status& failure) {
  return FailureReply("the read failed", failure);
}

std::string FailedWatchReply(const synod::Status& failure) {
  return FailureReply("WATCH failed", failure);
}

std::string TooLateReply() {
  return ErrorReply(
      "ERR the command was not executed: it waited too long for earlier commands or for memory; "
      "see --timeout_ms");
}

std::string AcrossGroupsReply() {
  return ErrorReply(
      "CROSSSLOT nothing was run: the keys of a transaction, watched ones included, must be in one "
      "group; give them the same {tag}");
}

std::string WriteReply(std::vector<synod::Result<synod::Receipt>> outcomes) {
  const auto failed = std::ranges::find_if(outcomes, [](const auto& part) { return !part.ok(); });
  if (failed != outcomes.end()) {
    const bool maybe_executed = std::ranges::any_of(
        outcomes, [](const auto& part) { return part.ok() || part.status().outcome_unknown(); });
    if (!maybe_executed) return FailureReply("the command was not executed", failed->status());
    return ErrorReply("UNKNOWN the command may have been executed: " + failed->status().message());
  }
  if (outcomes.size() == 1) return std::move(outcomes.front().value().result);
  std::int64_t deleted = 0;
  for (const auto& part : outcomes) deleted += ParseIntegerReply(part.value().result).value_or(0);
  return IntegerReply(deleted);
}

}  // namespace kv
