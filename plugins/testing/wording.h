// Building messages for people.
#pragma once

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <string>
#include <string_view>

namespace synod::testing {

std::string Words(const auto&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

// A few of the bytes around `offset`, quoted, and with all but plain ASCII escaped.
inline std::string Excerpt(std::string_view bytes, std::size_t offset) {
  constexpr std::size_t kSide = 24;
  const std::size_t start = offset - std::min(offset, kSide);
  std::ostringstream out;
  out << (start > 0 ? "...\"" : "\"") << std::hex << std::setfill('0');
  for (const unsigned char byte : bytes.substr(start, 2 * kSide)) {
    if (byte >= ' ' && byte <= '~' && byte != '\\' && byte != '"') {
      out << byte;
    } else {
      out << "\\x" << std::setw(2) << int{byte};
    }
  }
  out << (start + 2 * kSide < bytes.size() ? "\"..." : "\"");
  return out.str();
}

// Shows where two texts first differ.
inline std::string Contrast(std::string_view left, std::string_view right) {
  const auto offset = std::ranges::mismatch(left, right).in1 - left.begin();
  return Words(Excerpt(left, offset), " (", left.size(), " bytes) against ", Excerpt(right, offset),
               " (", right.size(), " bytes)");
}

}  // namespace synod::testing
