// Splits a command line into flags and words. Flags may stand anywhere before a "--", as
// "--name=value" or "--name value", in any letter case and with '-' for '_'.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace synod::ctl {

struct Tokens {
  std::map<std::string, std::string> flags;  // The last value of each. A switch has an empty one.
  std::vector<std::string> words;
  std::vector<std::string> unknown_flags;  // Without their values, which may be secrets.
  std::string error;
};

// `flags` says of each name, such as "--token_file", whether it takes a value.
Tokens Tokenize(int argc, const char* const* argv, const std::map<std::string, bool>& flags);

}  // namespace synod::ctl
