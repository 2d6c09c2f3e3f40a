// Text as people type it in flags, files and requests.
#pragma once

#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>

namespace samples {

// Each syntax has its own `blanks`.
inline std::string_view Trim(std::string_view text, std::string_view blanks) {
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

inline std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace samples
