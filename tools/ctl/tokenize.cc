#include "ctl/tokenize.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "ctl/arguments.h"

namespace synod::ctl {
namespace {

// In reverse, as CLI11 wants them, and with each flag's name in its one spelling.
std::vector<std::string> Respell(int argc, const char* const* argv,
                                 const std::map<std::string, bool>& flags, Tokens& tokens) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  for (std::string& argument : arguments) {
    if (argument == "--") break;
    if (argument == "-h") argument = "--help";
    if (!argument.starts_with('-') || argument.find_first_not_of("-0123456789") > argument.size()) {
      continue;
    }
    const std::size_t length = std::min(argument.find('='), argument.size());
    const std::string name = Canonical(argument.substr(0, length));
    if (!flags.contains(name)) tokens.unknown_flags.push_back(name);
    // CLI11 would take the next argument for the value, and an unset variable is the usual cause.
    if (length + 1 == argument.size()) tokens.error = name + " has an empty value";
    argument.replace(0, length, name);
  }
  std::ranges::reverse(arguments);
  return arguments;
}

}  // namespace

Tokens Tokenize(int argc, const char* const* argv, const std::map<std::string, bool>& flags) {
  Tokens tokens;
  CLI::App parser;
  parser.set_help_flag();
  parser.allow_extras();
  parser.option_defaults()->take_last();
  for (const auto& [name, takes_value] : flags) {
    takes_value ? parser.add_option(name) : parser.add_flag(name);
  }
  try {
    parser.parse(Respell(argc, argv, flags, tokens));
    for (const auto& [name, takes_value] : flags) {
      const CLI::Option& flag = *parser.get_option(name);
      if (flag.empty()) continue;
      if (takes_value) {
        tokens.flags[name] = flag.results().back();
      } else if (flag.as<bool>()) {
        tokens.flags[name] = "";
      }
    }
  } catch (const CLI::ParseError& error) {
    if (tokens.error.empty()) tokens.error = error.what();
  }
  tokens.words = parser.remaining();
  const auto mark = std::ranges::find(tokens.words, "--");
  if (mark != tokens.words.end()) tokens.words.erase(mark);
  return tokens;
}

}  // namespace synod::ctl
