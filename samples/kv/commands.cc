#include "kv/commands.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>
#include <optional>
#include <sstream>
#include <string_view>

#include "kv/record.h"

namespace kv {
namespace {

constexpr std::size_t kQuotedBytes = 128;

// Only as much as a name or an error message can use.
std::string Lowered(std::string_view word) {
  std::string lower(word.substr(0, kQuotedBytes));
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string Quote(const std::string& word) { return '\'' + word.substr(0, kQuotedBytes) + '\''; }

Answer Refuse(const std::string& cause) { return {ErrorReply("ERR " + cause)}; }

// For a command that was not executed. NOTMEMBER tells a client to send it to another node.
std::string FailureReply(const std::string& what, const synod::Status& failure) {
  const bool elsewhere = failure.code() == synod::StatusCode::kNotMember;
  return ErrorReply((elsewhere ? "NOTMEMBER try another node" : "ERR " + what) + ": " +
                    failure.message());
}

Answer UnknownCommand(const Request& request) {
  std::string arguments;
  for (std::size_t i = 1; i < request.size() && arguments.size() < kQuotedBytes; ++i) {
    arguments += Quote(request[i]) + ' ';
  }
  return Refuse("unknown command " + Quote(request[0]) +
                ", with args beginning with: " + arguments);
}

template <Kind kKind>
Action PlanWrite(const Request& request, std::uint64_t groups) {
  Write write;
  write.parts.push_back(
      {synod::GroupOf(request[1], groups), Encode({kKind, {request.begin() + 1, request.end()}})});
  return write;
}

Action PlanSet(const Request& request, std::uint64_t groups) {
  if (request.size() == 3) return PlanWrite<Kind::kSet>(request, groups);
  return Refuse("syntax error: SET takes no options here, and got " + Quote(request[3]));
}

Action PlanDel(const Request& request, std::uint64_t groups) {
  std::map<synod::GroupId, std::vector<std::string_view>> keys_by_group;
  for (std::size_t i = 1; i < request.size(); ++i) {
    keys_by_group[synod::GroupOf(request[i], groups)].emplace_back(request[i]);
  }
  Write write;
  for (auto& [group, keys] : keys_by_group) {
    write.parts.push_back({group, Encode({Kind::kDel, std::move(keys)})});
  }
  return write;
}

Action PlanGet(const Request& request, std::uint64_t groups) {
  return Get{synod::GroupOf(request[1], groups), request[1]};
}

Action PlanPing(const Request& request, std::uint64_t /*groups*/) {
  return Answer{request.size() == 1 ? "+PONG\r\n" : BulkReply(request[1])};
}

Action PlanInfo(const Request& /*request*/, std::uint64_t /*groups*/) { return Info{}; }

Action PlanQuit(const Request& /*request*/, std::uint64_t /*groups*/) {
  return Answer{std::string(kOkReply), /*then_close=*/true};
}

// A web page can make a browser post to loopback, and the body's lines would run as commands.
Action PlanHttp(const Request& /*request*/, std::uint64_t /*groups*/) {
  return Answer{ErrorReply("ERR this port speaks the Redis protocol, not HTTP"),
                /*then_close=*/true};
}

Action PlanSelect(const Request& request, std::uint64_t /*groups*/) {
  return request[1] == "0" ? Answer{std::string(kOkReply)} : Refuse("DB index is out of range");
}

// redis-cli asks for hints with COMMAND DOCS, and does without them.
Action PlanCommand(const Request& request, std::uint64_t /*groups*/) {
  if (request.size() == 1 || Lowered(request[1]) == "docs") return Answer{ArrayReply({})};
  return Refuse("unknown subcommand " + Quote(request[1]));
}

// redis-benchmark asks how the server stores its data.
Action PlanConfig(const Request& request, std::uint64_t /*groups*/) {
  if (Lowered(request[1]) != "get") return Refuse("unknown subcommand " + Quote(request[1]));
  if (request.size() == 2) return Refuse("wrong number of arguments for 'config|get' command");
  std::vector<std::string_view> settings;
  for (const auto& [name, value] : {std::pair{"save", ""}, std::pair{"appendonly", "yes"}}) {
    const auto matches = [&](const std::string& word) { return Lowered(word) == name; };
    if (std::none_of(request.begin() + 2, request.end(), matches)) continue;
    settings.emplace_back(name);
    settings.emplace_back(value);
  }
  return Answer{ArrayReply(settings)};
}

std::optional<std::uint64_t> ParseId(std::string_view word) {
  std::uint64_t id = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), id);
  if (error != std::errc() || end != word.end()) return std::nullopt;
  return id;
}

Action PlanChange(const Request& request) {
  using enum synod::MemberChange::Kind;
  using Verb = std::pair<std::string_view, synod::MemberChange::Kind>;
  static constexpr auto kVerbs = std::to_array<Verb>({{"add", kAddVoter},
                                                      {"observe", kAddObserver},
                                                      {"promote", kPromote},
                                                      {"demote", kDemote},
                                                      {"remove", kRemove},
                                                      {"readmit", kReadmit},
                                                      {"replace", kReplace}});
  const std::string name = Lowered(request[1]);
  const auto* verb = std::ranges::find(kVerbs, name, &Verb::first);
  if (verb == kVerbs.end()) {
    return Refuse(Quote(request[1]) +
                  " is not a group, nor ADD, OBSERVE, PROMOTE, DEMOTE, REMOVE, READMIT or REPLACE");
  }
  const bool two = verb->second == kReplace;
  if (request.size() != (two ? 4 : 3)) {
    return Refuse("wrong number of arguments for 'members|" + name + "' command: it takes " +
                  (two ? "the old node's id and the new one's" : "one node id"));
  }
  std::array<synod::NodeId, 2> nodes{};
  for (std::size_t i = 2; i < request.size(); ++i) {
    const std::uint64_t id = ParseId(request[i]).value_or(0);
    if (id == 0) return Refuse(Quote(request[i]) + " is not a node id, which is a number from 1");
    nodes.at(i - 2) = synod::NodeId{id};
  }
  return synod::MemberChange{verb->second, nodes[0], nodes[1]};
}

Action PlanMembers(const Request& request, std::uint64_t groups) {
  const std::optional<std::uint64_t> group = request.size() == 1 ? 0 : ParseId(request[1]);
  if (!group) return PlanChange(request);
  if (request.size() > 2) return Refuse("nothing may follow the group: a change applies to all");
  if (*group >= groups) return Refuse("the groups are 0 to " + std::to_string(groups - 1));
  return ListMembers{synod::GroupId{*group}};
}

struct Syntax {
  std::string_view name;
  std::size_t min_words;
  std::size_t max_words;
  Action (*plan)(const Request&, std::uint64_t groups);
};

constexpr std::size_t kAny = kMaxRequestWords;
constexpr auto kCommands = std::to_array<Syntax>({
    {"get", 2, 2, PlanGet},
    {"set", 3, kAny, PlanSet},
    {"del", 2, kAny, PlanDel},
    {"incr", 2, 2, PlanWrite<Kind::kIncr>},
    {"append", 3, 3, PlanWrite<Kind::kAppend>},
    {"ping", 1, 2, PlanPing},
    {"echo", 2, 2, PlanPing},
    {"info", 1, kAny, PlanInfo},
    {"members", 1, kAny, PlanMembers},
    {"quit", 1, kAny, PlanQuit},
    {"select", 2, 2, PlanSelect},
    {"command", 1, kAny, PlanCommand},
    {"config", 2, kAny, PlanConfig},
    {"post", 1, kAny, PlanHttp},
    {"host:", 1, kAny, PlanHttp},
});

std::string_view NameOf(synod::LogPin pin) {
  switch (pin) {
    case synod::LogPin::kCheckpoint:
      return "checkpoint";
    case synod::LogPin::kRetention:
      return "retention";
    case synod::LogPin::kPaused:
      return "paused";
    case synod::LogPin::kPeer:
      return "peer";
    case synod::LogPin::kNoSnapshots:
      return "no_snapshots";
    case synod::LogPin::kCheckpointFailed:
      return "checkpoint_failed";
    case synod::LogPin::kStopped:
      return "stopped";
    default:
      return "other";
  }
}

std::string Listed(const std::vector<synod::NodeId>& nodes) {
  std::string text;
  for (const synod::NodeId id : nodes)
    text += (text.empty() ? "" : ",") + std::to_string(id.value());
  return text;
}

void DescribeDisk(const synod::NodeStatus& status, std::ostream& text) {
  text << "# Disk\r\ndisk:" << (status.disk.ok() ? "ok" : synod::ToString(status.disk.code()))
       << "\r\nlog_bytes:" << status.log_bytes
       << "\r\npinning_groups:" << status.pinning_groups.size() << "\r\n\r\n";
}

}  // namespace

Action Interpret(const Request& request, std::uint64_t group_count) {
  const std::string name = Lowered(request[0]);
  const auto* syntax = std::ranges::find(kCommands, name, &Syntax::name);
  if (syntax == kCommands.end()) return UnknownCommand(request);
  if (request.size() < syntax->min_words || request.size() > syntax->max_words) {
    return Refuse("wrong number of arguments for " + Quote(name) + " command");
  }
  return syntax->plan(request, group_count);
}

std::string InfoReply(const synod::PNode& node) {
  const synod::Result<synod::NodeStatus> node_status = node.GetNodeStatus();
  if (!node_status.ok()) return Refuse(node_status.status().ToString()).reply;
  std::ostringstream text;
  text << "# Synod\r\nnode_id:" << node.id() << "\r\ngroups:" << node.group_count() << "\r\n\r\n";
  DescribeDisk(node_status.value(), text);
  text << "# Groups\r\n";
  for (std::uint64_t group = 0; group < node.group_count(); ++group) {
    const synod::Result<synod::GroupStatus> found = node.GetGroupStatus(synod::GroupId{group});
    if (!found.ok()) return Refuse(found.status().ToString()).reply;
    const synod::GroupStatus& status = found.value();
    text << "group" << group << ":master=" << status.master << ",term=" << status.term
         << ",chosen=" << status.chosen_instance << ",executed=" << status.executed_instance
         << ",checkpoint=" << status.checkpoint_instance << ",trimmed=" << status.trimmed_instance
         << ",pin=" << NameOf(status.pin);
    if (!status.error.ok()) text << ",error=" << synod::ToString(status.error.code());
    text << "\r\n";
  }
  return BulkReply(text.str());
}

std::string MembersReply(const synod::PNode& node, synod::GroupId group) {
  const synod::Result<synod::GroupStatus> found = node.GetGroupStatus(group);
  if (!found.ok()) return FailedReadReply(found.status());
  const synod::GroupStatus& status = found.value();
  // A node outside the group hears of no more changes, so its list may be stale.
  if (status.error.code() == synod::StatusCode::kNotMember) return FailedReadReply(status.error);
  if (status.members.version == 0) return Refuse("this node has not met its cluster yet").reply;
  return ArrayReply({"voters", Listed(status.members.voters), "observers",
                     Listed(status.members.observers), "version",
                     std::to_string(status.members.version)});
}

std::string ChangeReply(const synod::MemberChange& change,
                        const synod::Result<synod::ChangeProgress>& outcome) {
  if (outcome.ok()) {
    using enum synod::MemberChange::Kind;
    const bool removes = change.kind == kRemove || change.kind == kReplace;
    if (outcome.value().groups > 0 || removes) return std::string(kOkReply);
    return Refuse("nothing was changed: that node is a member of no group").reply;
  }
  const synod::Status& failure = outcome.status();
  if (!failure.outcome_unknown()) return FailureReply("nothing was changed", failure);
  return ErrorReply("UNKNOWN some groups may have changed; repeat the command to go on: " +
                    failure.message());
}

std::string FailedReadReply(const synod::Status& failure) {
  return FailureReply("the read failed", failure);
}

std::string WriteReply(const std::vector<synod::Result<synod::Receipt>>& outcomes) {
  const auto failed = std::ranges::find_if(outcomes, [](const auto& part) { return !part.ok(); });
  if (failed != outcomes.end()) {
    const bool maybe_executed = std::ranges::any_of(
        outcomes, [](const auto& part) { return part.ok() || part.status().outcome_unknown(); });
    if (!maybe_executed) return FailureReply("the command was not executed", failed->status());
    return ErrorReply("UNKNOWN the command may have been executed: " + failed->status().message());
  }
  if (outcomes.size() == 1) return outcomes.front().value().result;
  std::int64_t deleted = 0;
  for (const auto& part : outcomes) deleted += ParseIntegerReply(part.value().result).value_or(0);
  return IntegerReply(deleted);
}

}  // namespace kv
