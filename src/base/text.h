// Building messages for people.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "synod/status.h"
#include "synod/types.h"

namespace synod {

inline void AppendText(std::string& out, std::string_view part) { out += part; }
inline void AppendText(std::string& out, const Status& part) { out += part.ToString(); }
void AppendText(std::string& out, std::integral auto part) { out += std::to_string(part); }
template <typename Tag>
void AppendText(std::string& out, Id<Tag> part) {
  AppendText(out, part.value());
}

inline void AppendText(std::string& out, Position part) {
  out += std::to_string(part.instance) + "." + std::to_string(part.index);
}

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::string out;
  (AppendText(out, parts), ...);
  return out;
}

template <typename... Parts>
Status Error(StatusCode code, const Parts&... parts) {
  return {code, Text(parts...)};
}

// "1, 2, 3".
template <typename Range>
std::string Join(const Range& parts) {
  std::string out;
  for (const auto& part : parts) out += Text(out.empty() ? "" : ", ", part);
  return out;
}

}  // namespace synod
