#include "ctl/tokenize.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "ctl/arguments.h"
#include "synod/internal/parse_number.h"

namespace synod::ctl {
namespace {

// "-" and negative numbers are words.
bool LooksLikeFlag(std::string_view argument) {
  return argument.starts_with('-') &&
         argument.find_first_not_of("-0123456789") != std::string_view::npos;
}

// "--Token-File=x" gives "--token_file".
std::string FlagName(std::string_view argument) {
  return argument == "-h" ? "--help" : Canonical(argument.substr(0, argument.find('=')));
}

// Reads the value in "--json=false". Empty if it means neither on nor off.
std::optional<bool> ParseSwitch(std::string_view value) {
  constexpr std::array<std::string_view, 7> kOn{"true", "t", "yes", "y", "on", "enable", "+"};
  constexpr std::array<std::string_view, 7> kOff{"false", "f", "no", "n", "off", "disable", "-"};
  const std::string word = Canonical(value);
  if (std::ranges::count(kOn, word) != 0) return true;
  if (std::ranges::count(kOff, word) != 0) return false;
  if (const auto number = ParseNumber<std::int64_t>(word)) return *number > 0;
  return std::nullopt;
}

}  // namespace

Tokens Tokenize(int argc, const char* const* argv, const std::map<std::string, bool>& flags) {
  Tokens tokens;
  for (int i = 1; i < argc; ++i) {
    const std::string_view argument = argv[i];
    if (argument == "--") {
      tokens.words.insert(tokens.words.end(), argv + i + 1, argv + argc);
      break;
    }
    if (!LooksLikeFlag(argument)) {
      tokens.words.emplace_back(argument);
      continue;
    }
    const std::string name = FlagName(argument);
    const auto flag = flags.find(name);
    if (flag == flags.end()) {
      tokens.unknown_flags.push_back(name);
      continue;
    }
    const bool takes_value = flag->second;
    const std::size_t equals = argument.find('=');
    const bool has_value = equals != std::string_view::npos;
    const std::string_view value = has_value ? argument.substr(equals + 1) : "";
    if (has_value && value.empty()) {
      tokens.error = name + " has an empty value";  // An unset variable is the usual cause.
    } else if (!takes_value) {
      const std::optional<bool> on = has_value ? ParseSwitch(value) : true;
      if (!on) tokens.error = Text("Could not convert: ", name, " = ", value);
      tokens.flags.erase(name);
      if (on.value_or(false)) tokens.flags.emplace(name, "");
    } else if (has_value) {
      tokens.flags[name] = value;
    } else if (++i == argc) {
      tokens.error = name + ": 1 required  missing";
    } else if (LooksLikeFlag(argv[i]) && !flags.contains(FlagName(argv[i]))) {
      // As a value, "--token=secret" could be quoted in a message.
      tokens.unknown_flags.push_back(FlagName(argv[i]));
    } else {
      tokens.flags[name] = argv[i];
    }
  }
  return tokens;
}

}  // namespace synod::ctl
