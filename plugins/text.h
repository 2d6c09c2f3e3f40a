// Text helpers of the flag parsers.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "synod/status.h"

namespace synod::flags {

inline constexpr std::string_view kSpace = " \t\r\n";

inline std::string_view Trim(std::string_view text) {
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

// The start of `text` in quotes, fit for a one-line message.
inline std::string Quote(std::string_view text) {
  constexpr std::size_t kShownBytes = 200;
  std::string quoted = "'";
  for (const char c : text.substr(0, kShownBytes)) {
    quoted += static_cast<unsigned char>(c) < ' ' ? '?' : c;
  }
  return quoted + (text.size() > kShownBytes ? "...'" : "'");
}

inline Status Invalid(std::string message) {
  return {StatusCode::kInvalidArgument, std::move(message)};
}

}  // namespace synod::flags
