#include "kv/commands.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <string_view>
#include <utility>

#include "kv/record.h"
#include "kv/syntax.h"
#include "synod/internal/parse_number.h"

namespace kv {
namespace {

Answer Malformed(Answer error) {
  error.malformed = true;
  return error;
}

Answer UnknownSubcommand(const Request& request) {
  return Malformed(Refuse("unknown subcommand " + Quote(request[1])));
}

Answer UnknownCommand(const Request& request) {
  std::string arguments;
  for (std::size_t i = 1; i < request.size() && arguments.size() < kQuotedBytes; ++i) {
    arguments += Quote(request[i], kQuotedBytes - arguments.size()) + ' ';
  }
  return Refuse("unknown command " + Quote(request[0]) +
                ", with args beginning with: " + arguments);
}

Action PlanPing(const Request& request) {
  if (request.size() > 2) return WrongArity("ping");
  return Answer{request.size() == 1 ? "+PONG\r\n" : BulkReply(request[1])};
}

Action PlanInfo(const Request& request) {
  Info info;
  for (std::size_t i = 1; i < request.size(); ++i) info.sections.push_back(Lowered(request[i]));
  return info;
}

Action PlanQuit(const Request& /*request*/) {
  return Answer{.reply = std::string(kOkReply), .then_close = true};
}

// A web page can make a browser post to loopback, and the body's lines would run as commands.
Action PlanHttp(const Request& /*request*/) {
  return Answer{.reply = ErrorReply("ERR this port speaks the Redis protocol, not HTTP"),
                .then_close = true};
}

// Like an unknown command, it fails a transaction.
Action PlanScript(const Request& request) {
  return Malformed(Refuse(Quote(request[0]) +
                          " is not supported: synod-kv runs no scripts; use WATCH and MULTI"));
}

Action PlanSelect(const Request& request) {
  if (!ParseInteger(request[1])) return Answer{ErrorReply(kNotAnInteger)};
  return request[1] == "0" ? Answer{std::string(kOkReply)} : Refuse("DB index is out of range");
}

// redis-cli asks for hints with COMMAND DOCS, and does without them.
Action PlanCommand(const Request& request) {
  if (request.size() == 1) return Answer{ArrayReply({})};
  if (Lowered(request[1]) == "docs") return Answer{ArrayReply({}), Form::kMap};
  return UnknownSubcommand(request);
}

// redis-benchmark asks how the server stores its data.
Action PlanConfig(const Request& request) {
  if (Lowered(request[1]) != "get") return UnknownSubcommand(request);
  if (request.size() == 2) return Malformed(WrongArity("config|get"));
  std::vector<std::string_view> settings;
  for (const auto& [name, value] : {std::pair{"save", ""}, std::pair{"appendonly", "yes"}}) {
    const auto matches = [&](const std::string& word) { return Lowered(word) == name; };
    if (std::none_of(request.begin() + 2, request.end(), matches)) continue;
    settings.emplace_back(name);
    settings.emplace_back(value);
  }
  return Answer{ArrayReply(settings), Form::kMap};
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
    const std::uint64_t id = synod::ParseNumber<std::uint64_t>(request[i]).value_or(0);
    if (id == 0) return Refuse(Quote(request[i]) + " is not a node id, which is a number from 1");
    nodes.at(i - 2) = synod::NodeId{id};
  }
  return synod::MemberChange{verb->second, nodes[0], nodes[1]};
}

Action PlanMembers(const Request& request) {
  const std::optional<std::uint64_t> group =
      request.size() == 1 ? 0 : synod::ParseNumber<std::uint64_t>(request[1]);
  if (!group) return PlanChange(request);
  if (request.size() > 2) return Refuse("nothing may follow the group: a change applies to all");
  return ListMembers{synod::GroupId{*group}};
}

template <SessionCommand kCommand>
Action PlanInSession(const Request& /*request*/) {
  return kCommand;
}

Action PlanWatch(const Request& request) { return Watch{{request.begin() + 1, request.end()}}; }
Action PlanUnwatch(const Request& /*request*/) { return Unwatch{std::string(kOkReply)}; }

// `name` is the command's in an error.
Action Plan(const Syntax& syntax, const Request& request, std::string_view name) {
  const bool fits = request.size() >= syntax.min_words && request.size() <= syntax.max_words;
  return fits ? syntax.plan(request) : Malformed(WrongArity(name));
}

Action PlanClientHelp(const Request& /*request*/) {
  return Answer{ArrayReply({"CLIENT ID", "CLIENT INFO", "CLIENT GETNAME", "CLIENT SETNAME <name>",
                            "CLIENT SETINFO LIB-NAME|LIB-VER <value>"})};
}

constexpr auto kClientCommands = std::to_array<Syntax>({
    {"id", 2, 2, PlanInSession<SessionCommand::kClientId>},
    {"info", 2, 2, PlanInSession<SessionCommand::kClientInfo>},
    {"getname", 2, 2, PlanInSession<SessionCommand::kClientGetName>},
    {"setname", 3, 3, PlanInSession<SessionCommand::kClientSetName>},
    {"setinfo", 4, 4, PlanInSession<SessionCommand::kClientSetInfo>},
    {"help", 2, 2, PlanClientHelp},
});

// Clients try MAINT_NOTIFICATIONS as they connect, and take this error to mean that there are none.
// An OK to that or to TRACKING would promise messages that never come.
Action PlanClient(const Request& request) {
  const std::string name = Lowered(request[1]);
  const auto* syntax = std::ranges::find(kClientCommands, name, &Syntax::name);
  if (syntax != kClientCommands.end()) return Plan(*syntax, request, "client|" + name);
  return Malformed(Refuse("unknown subcommand " + Quote(request[1]) + ". Try CLIENT HELP."));
}

constexpr auto kOtherCommands = std::to_array<Syntax>({
    {"ping", 1, kAnyWords, PlanPing},
    {"echo", 2, 2, PlanPing},
    {"info", 1, kAnyWords, PlanInfo},
    {"members", 1, kAnyWords, PlanMembers},
    {"auth", 2, kAnyWords, PlanInSession<SessionCommand::kAuth>},
    {"hello", 1, kAnyWords, PlanInSession<SessionCommand::kHello>},
    {"client", 2, kAnyWords, PlanClient},
    {"multi", 1, 1, PlanInSession<SessionCommand::kMulti>},
    {"exec", 1, 1, PlanInSession<SessionCommand::kExec>},
    {"discard", 1, 1, PlanInSession<SessionCommand::kDiscard>},
    {"watch", 2, kAnyWords, PlanWatch},
    {"unwatch", 1, 1, PlanUnwatch},
    {"quit", 1, kAnyWords, PlanQuit},
    {"select", 2, 2, PlanSelect},
    {"command", 1, kAnyWords, PlanCommand},
    {"config", 2, kAnyWords, PlanConfig},
    {"eval", 1, kAnyWords, PlanScript},
    {"eval_ro", 1, kAnyWords, PlanScript},
    {"evalsha", 1, kAnyWords, PlanScript},
    {"evalsha_ro", 1, kAnyWords, PlanScript},
    {"script", 1, kAnyWords, PlanScript},
    {"fcall", 1, kAnyWords, PlanScript},
    {"fcall_ro", 1, kAnyWords, PlanScript},
    {"function", 1, kAnyWords, PlanScript},
    {"post", 1, kAnyWords, PlanHttp},
    {"host:", 1, kAnyWords, PlanHttp},
});

// These take an Action or a Step.
template <typename Variant>
std::vector<std::string_view> KeysOfOne(const Variant& action) {
  if (const auto* read = std::get_if<Read>(&action)) return {read->keys.begin(), read->keys.end()};
  if (const auto* write = std::get_if<Write>(&action)) return KeysOf(Decode(write->record).value());
  return {};
}

template <typename Variant>
Form FormOfOne(const Variant& action) {
  if (const auto* answer = std::get_if<Answer>(&action)) return answer->form;
  if (const auto* read = std::get_if<Read>(&action)) return read->form;
  return std::holds_alternative<Info>(action) ? Form::kText : Form::kPlain;
}

std::size_t BytesInWords(const std::vector<std::string>& words) {
  std::size_t bytes = 0;
  for (const std::string& word : words) bytes += sizeof(std::string) + word.size();
  return bytes;
}

template <typename Variant>
std::size_t BytesInOne(const Variant& action) {
  std::size_t bytes = sizeof(Variant);
  if (const auto* answer = std::get_if<Answer>(&action)) bytes += answer->reply.size();
  if (const auto* read = std::get_if<Read>(&action)) bytes += BytesInWords(read->keys);
  if (const auto* write = std::get_if<Write>(&action)) bytes += write->record.size();
  if (const auto* info = std::get_if<Info>(&action)) bytes += BytesInWords(info->sections);
  return bytes;
}

}  // namespace

Action Interpret(const Request& request) {
  const std::string name = Lowered(request[0]);
  for (const auto table : {KeyCommands(), std::span<const Syntax>(kOtherCommands)}) {
    const auto syntax = std::ranges::find(table, name, &Syntax::name);
    if (syntax != table.end()) return Plan(*syntax, request, name);
  }
  return Malformed(UnknownCommand(request));
}

std::vector<std::string_view> KeysOf(const Action& action) {
  if (const auto* watch = std::get_if<Watch>(&action)) {
    return {watch->keys.begin(), watch->keys.end()};
  }
  std::vector<std::string_view> keys = KeysOfOne(action);
  if (const auto* exec = std::get_if<Exec>(&action)) {
    for (const Step& step : exec->steps)
      std::ranges::copy(KeysOfOne(step), std::back_inserter(keys));
  }
  return keys;
}

Style StyleOf(const Action& action, Protocol protocol) {
  Style style{protocol, FormOfOne(action)};
  if (const auto* exec = std::get_if<Exec>(&action)) {
    for (const Step& step : exec->steps) style.elements.push_back(FormOfOne(step));
  }
  return style;
}

std::size_t BytesIn(const Action& action) {
  std::size_t bytes = BytesInOne(action);
  if (const auto* scan = std::get_if<Scan>(&action)) bytes += scan->pattern.size();
  if (const auto* watch = std::get_if<Watch>(&action)) bytes += BytesInWords(watch->keys);
  if (const auto* exec = std::get_if<Exec>(&action)) {
    for (const Step& step : exec->steps) bytes += BytesInOne(step);
  }
  return bytes;
}

std::vector<WritePart> Split(Write write, const std::vector<synod::GroupId>& homes) {
  std::vector<WritePart> parts;
  if (std::ranges::count(homes, homes.front()) == std::ssize(homes)) {
    parts.push_back({homes.front(), std::move(write.record)});
    return parts;
  }
  const auto [kind, keys] = Decode(write.record).value();
  if (kind != Kind::kDel) return parts;
  std::map<synod::GroupId, std::vector<std::string_view>> keys_by_group;
  for (std::size_t i = 0; i < keys.size(); ++i) keys_by_group[homes[i]].push_back(keys[i]);
  for (auto& [group, own] : keys_by_group) parts.push_back({group, Encode({kind, std::move(own)})});
  return parts;
}

}  // namespace kv
