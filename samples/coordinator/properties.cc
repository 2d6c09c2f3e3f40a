#include "coordinator/properties.h"

#include <algorithm>

#include "ascii.h"

namespace coordinator {
namespace {

constexpr std::string_view kBlanks = " \t\f";

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return Trim(line);
}

// Appends `line` without its comment and its backslashes. True if it goes on in the next.
bool AppendUnquoted(std::string_view line, std::string& out) {
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '#' && (i == 0 || kBlanks.find(line[i - 1]) != std::string_view::npos)) break;
    if (line[i] == '\\') ++i;
    if (i == line.size()) return true;
    out += line[i];
  }
  return false;
}

}  // namespace

synod::Result<std::vector<Property>> ParseProperties(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return synod::Status(synod::StatusCode::kInvalidArgument,
                         "it holds zero bytes; if it is UTF-16, save it as UTF-8");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<Property> properties;
  for (int number = 1; !text.empty(); ++number) {
    const int first = number;
    std::string_view line = TakeLine(text);
    if (line.starts_with('!')) continue;
    std::string joined;
    for (; AppendUnquoted(line, joined); ++number) line = TakeLine(text);

    const std::string_view entry = Trim(joined);
    if (entry.empty()) continue;
    const std::string_view key = entry.substr(0, entry.find_first_of("=: \t\f"));
    std::string_view value = Trim(entry.substr(key.size()));
    if (value.starts_with('=') || value.starts_with(':')) value = Trim(value.substr(1));
    properties.push_back({std::string(key), std::string(value), first});
  }
  return properties;
}

std::string_view Trim(std::string_view text) { return samples::Trim(text, kBlanks); }

std::string Quote(std::string_view text) {
  constexpr std::size_t kShownBytes = 100;
  std::string quoted = "'";
  for (const unsigned char c : text.substr(0, kShownBytes)) {
    quoted += c < ' ' ? '?' : static_cast<char>(c);
  }
  return quoted + (text.size() > kShownBytes ? "...'" : "'");
}

}  // namespace coordinator
