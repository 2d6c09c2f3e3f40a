// Text helpers of the admin server.
#pragma once

#include <sstream>
#include <string>
#include <string_view>

#include "../text.h"

namespace synod::admin {

using flags::Invalid;
using flags::Quote;
using flags::Trim;

std::string Cat(const auto&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return std::move(text).str();
}

inline std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

// A state machine's message can be of any length, and there is one for each group.
inline std::string Clip(std::string_view text) {
  constexpr std::size_t kMaxBytes = 2000;
  return std::string(text.substr(0, kMaxBytes)) + (text.size() > kMaxBytes ? "..." : "");
}

}  // namespace synod::admin
