// synodctl: finds the command on the command line, runs it and reports how it ended.

#include <algorithm>
#include <array>
#include <exception>
#include <iostream>
#include <nlohmann/json.hpp>
#include <span>

#include "ctl/command.h"
#include "ctl/help.h"
#include "ctl/tokenize.h"
#include "text.h"

namespace synod::ctl {
namespace {

using Words = std::span<const std::string>;

Commands AllCommands() {
  Commands all;
  for (const Commands& some :
       {Commands{StatusCommand(), ClusterCommand()}, GroupCommands(), DrainCommands(),
        PlacementCommands(), MemberCommands(), NodeCommands(), StateCommands(), SettingCommands(),
        Commands{VerifyCommand(), DumpCommand()}, ForceNewClusterCommands()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

std::map<std::string, bool> AllFlags(const Commands& commands) {
  std::map<std::string, bool> all;
  const auto add = [&](const std::vector<Flag>& flags) {
    for (const Flag& flag : flags) all.emplace(flag.name, !flag.value.empty());
  };
  add(CommonFlags());
  for (const Command& command : commands) add(command.flags);
  return all;
}

// Takes the command's name off `words`.
const Command& FindCommand(const Commands& commands, Words& words) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    const std::string first(command.name.substr(0, command.name.find(' ')));
    if (names.empty() || names.back() != first) names.push_back(first);
  }
  const std::string name = Choose("command", words.front(), names);
  words = words.subspan(1);

  std::vector<const Command*> family;
  std::vector<std::string> actions;
  for (const Command& command : commands) {
    if (command.name == name) return command;
    if (!command.name.starts_with(name + ' ')) continue;
    family.push_back(&command);
    actions.emplace_back(command.name.substr(name.size() + 1));
  }
  // Only a command that changes nothing may be meant without being named.
  const bool implied = actions.front() == "list" || actions.front() == "get";
  if (words.empty() && !implied) Fail(Exit::kUsage, name, " needs one of: ", Join(actions));
  const bool named = !words.empty() && (words.size() > 1 || !Suggestion(words[0], actions).empty());
  if (implied && !named) return *family.front();
  const std::string action = Choose(Text(name, " command"), words.front(), actions);
  words = words.subspan(1);
  return *family[std::ranges::find(actions, action) - actions.begin()];
}

std::vector<std::string> FlagNamesOf(const Command& command) {
  std::vector<std::string> names;
  names.reserve(command.flags.size() + CommonFlags().size());
  for (const Flag& flag : command.flags) names.emplace_back(flag.name);
  for (const Flag& flag : CommonFlags()) names.emplace_back(flag.name);
  return names;
}

Arguments Bind(const Command& command, const Tokens& tokens, Words words) {
  Arguments arguments;
  const std::vector<std::string> known = FlagNamesOf(command);
  for (const auto& [name, value] : tokens.flags) {
    if (std::ranges::count(known, name) == 0) {
      Fail(Exit::kUsage, command.name, " does not take ", name, "; usage: ", UsageOf(command));
    }
    arguments.Add(name, value);
  }
  for (std::string_view operand : command.operands) {
    const bool optional = operand.starts_with('[');
    if (words.empty() && optional) break;
    if (optional) operand = operand.substr(1, operand.size() - 2);
    if (words.empty() || words.front().empty()) {
      Fail(Exit::kUsage, operand, " is missing; usage: ", UsageOf(command));
    }
    const std::size_t count = operand.ends_with("...") ? words.size() : 1;
    for (const std::string& word : words.first(count)) arguments.Add(operand, word);
    words = words.subspan(count);
  }
  if (words.empty()) return arguments;
  Fail(Exit::kUsage, flags::Quote(words.front()),
       " is one argument too many; usage: ", UsageOf(command));
}

void CheckTokens(const Tokens& tokens, const Commands& commands) {
  if (!tokens.unknown_flags.empty()) {
    const std::string& flag = tokens.unknown_flags.front();
    if (flag == "--token") {
      Fail(Exit::kUsage, "other users can see arguments, so give the token in a file, with ",
           "--token_file, or in SYNOD_ADMIN_TOKEN");
    }
    std::vector<std::string> known;
    for (const auto& [name, takes_value] : AllFlags(commands)) known.push_back(name);
    Fail(Exit::kUsage, "there is no flag ", flags::Quote(flag), Suggestion(flag, known));
  }
  if (!tokens.error.empty()) Fail(Exit::kUsage, tokens.error);
}

Exit Dispatch(const Commands& commands, const Tokens& tokens, Console& console) {
  CheckTokens(tokens, commands);
  if (tokens.flags.contains("--version")) {
    console.Object({{"version", SYNODCTL_VERSION}});
    console.Line("synodctl " SYNODCTL_VERSION);
    return Exit::kSuccess;
  }
  Words words = tokens.words;
  const bool help_word = !words.empty() && Canonical(words.front()) == "help";
  if (help_word) words = words.subspan(1);
  if (help_word || tokens.flags.contains("--help")) {
    std::cout << Help(commands, words.empty() ? nullptr : &FindCommand(commands, words));
    return Exit::kSuccess;
  }
  if (words.empty()) {
    if (!console.json()) std::cerr << Help(commands, nullptr) << '\n';
    Fail(Exit::kUsage, "no command is given");
  }
  const Command& command = FindCommand(commands, words);
  return command.run(Bind(command, tokens, words), console);
}

Exit Report(const Failure& failure, Console& console) {
  constexpr std::array kExitNames{"success", "failed",  "usage",     "unreachable",
                                  "refused", "unknown", "unhealthy", "unconfirmed"};
  Json error{{"exit", kExitNames.at(static_cast<std::size_t>(failure.exit))}};
  if (!failure.code.empty()) error["code"] = failure.code;
  error["message"] = failure.message;
  console.Object({{"error", error}});
  console.Note("error: " + failure.message);
  if (failure.exit == Exit::kUnknown) {
    console.Note("Some or all of it may have happened, or may yet. See 'synodctl jobs'.");
  }
  return failure.exit;
}

Exit RunProgram(int argc, char** argv) {
  const Commands commands = AllCommands();
  const Tokens tokens = Tokenize(argc, argv, AllFlags(commands));
  Console console(tokens.flags.contains("--json"), tokens.flags.contains("--quiet"));
  try {
    const Exit exit = Dispatch(commands, tokens, console);
    if (!std::cout.flush()) Fail(Exit::kFailed, "cannot write to standard output");
    return exit;
  } catch (const Failure& failure) {
    return Report(failure, console);
  } catch (const Json::exception& error) {
    return Report({Exit::kFailed, Text("the answer is not that of a Synod node: ", error.what())},
                  console);
  } catch (const std::exception& error) {
    return Report({Exit::kFailed, error.what()}, console);
  }
}

}  // namespace
}  // namespace synod::ctl

int main(int argc, char** argv) { return static_cast<int>(synod::ctl::RunProgram(argc, argv)); }
