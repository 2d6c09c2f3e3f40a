// Reads numbers from text. The library, its plugins and the samples all use these rules: no blanks,
// no '+', no "0x", a '-' only for a type that has a sign, and no regard for the locale.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>
#include <system_error>
#include <type_traits>

namespace synod {

// Takes the number that `text` starts with off `text`. If there is none, or T cannot hold it, the
// result is empty and `text` is unchanged. T is an integer or a floating-point type, and `base`
// counts only for an integer.
template <typename T>
std::optional<T> TakeNumber(std::string_view& text, [[maybe_unused]] int base = 10) {
  const char* const end = text.data() + text.size();
  T number{};
  std::from_chars_result parsed{};
  if constexpr (std::is_integral_v<T>) {
    parsed = std::from_chars(text.data(), end, number, base);
  } else {
    parsed = std::from_chars(text.data(), end, number);
  }
  if (parsed.ec != std::errc()) return std::nullopt;
  text = std::string_view(parsed.ptr, end);
  return number;
}

// Empty unless all of `text` is one number that T can hold.
template <typename T>
std::optional<T> ParseNumber(std::string_view text, int base = 10) {
  const std::optional<T> number = TakeNumber<T>(text, base);
  return text.empty() ? number : std::nullopt;
}

}  // namespace synod
