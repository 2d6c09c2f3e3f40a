#include "web/parameters.h"

#include <algorithm>
#include <cctype>
#include <sstream>
#include <utility>

#include "ascii.h"
#include "synod/internal/parse_number.h"

namespace web {
namespace {

std::string Trim(std::string_view text) { return std::string(samples::Trim(text, " \t\r\n")); }

[[noreturn]] void RefuseValue(const std::string& name, const std::string& value,
                              const std::string& expected) {
  const bool is_short = value.size() <= kMaxNameBytes;
  throw Refusal(name + (is_short ? " is '" + value + "', not " : " is not ") + expected);
}

template <typename T>
T NumberWithin(const std::string& name, std::string_view text, T least, T most, const char* kind) {
  const std::optional<T> number = synod::ParseNumber<T>(text);
  if (number && *number >= least && *number <= most) return *number;
  std::ostringstream expected;
  expected << kind << " from " << least << " to " << most;
  RefuseValue(name, std::string(text), expected.str());
}

}  // namespace

// The library could count the depth too, but only in quadratic time.
Json ParseJson(std::string_view text, const std::string& what) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (c == '\\') ++i;
    if (!quoted && (c == ']' || c == '}')) --depth;
    if (!quoted && (c == '[' || c == '{') && ++depth > kMaxJsonDepth) {
      throw Refusal(what + " is nested more than " + std::to_string(kMaxJsonDepth) + " deep");
    }
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw Refusal(what + " is not JSON: " + std::string(error.what()).substr(0, 200));
  }
}

std::size_t Footprint(const Json& json) {
  constexpr std::size_t kNodeBytes = 128;
  if (json.is_string()) return kNodeBytes + json.get_ref<const std::string&>().size();
  std::size_t bytes = kNodeBytes;
  if (!json.is_structured()) return bytes;
  for (auto member = json.begin(); member != json.end(); ++member) {
    bytes += (json.is_object() ? member.key().size() : 0) + Footprint(*member);
  }
  return bytes;
}

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> pieces;
  std::istringstream in{std::string(text)};
  for (std::string piece; std::getline(in, piece, ',');) {
    if (piece = Trim(piece); !piece.empty()) pieces.push_back(piece);
  }
  return pieces;
}

std::string CheckIdentifier(const std::string& text, const std::string& what) {
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  if (text.size() > kMaxNameBytes || !std::ranges::all_of(text, fits)) {
    RefuseValue(what, text, "up to 200 letters, digits, '.', '_' and '-'");
  }
  return text;
}

Parameters::Parameters(const Json& object) {
  if (!object.is_object())
    throw Refusal("a JSON object is expected, not " + std::string(object.type_name()));
  for (const auto& [name, value] : object.items()) {
    if (!value.is_null()) Add(name, value.is_string() ? value.get<std::string>() : value.dump());
  }
}

void Parameters::Add(std::string_view name, std::string_view value) {
  const std::string trimmed = Trim(value);
  const auto entry = values_.try_emplace(Trim(name), trimmed).first;
  if (entry->second != trimmed) throw Refusal(entry->first + " is given twice, with two values");
  try {
    Json::array({entry->first, trimmed}).dump();
  } catch (const Json::type_error&) {
    throw Refusal(entry->first + " is not UTF-8");
  }
}

std::string Parameters::Text(const std::string& name, std::optional<std::string> fallback) const {
  const auto found = values_.find(name);
  if (found != values_.end() && !found->second.empty()) return found->second;
  if (!fallback) throw Refusal("the parameter " + name + " is missing");
  return *std::move(fallback);
}

bool Parameters::Flag(const std::string& name, bool fallback) const {
  return Choice(name, {"true", "false"}, fallback ? "true" : "false") == "true";
}

double Parameters::Number(const std::string& name, double least, double most,
                          std::optional<double> fallback) const {
  return fallback && !Has(name) ? *fallback
                                : NumberWithin(name, Text(name), least, most, "a number");
}

std::int64_t Parameters::Integer(const std::string& name, std::int64_t least, std::int64_t most,
                                 std::optional<std::int64_t> fallback) const {
  if (fallback && !Has(name)) return *fallback;
  return NumberWithin(name, Text(name), least, most, "a whole number");
}

std::string Parameters::Name(const std::string& name, std::optional<std::string> fallback) const {
  std::string text = Text(name, std::move(fallback));
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (text.size() > kMaxNameBytes || std::ranges::any_of(text, is_control)) {
    throw Refusal(name + " has more than 200 bytes, or a control character");
  }
  return text;
}

std::string Parameters::Identifier(const std::string& name,
                                   std::optional<std::string> fallback) const {
  return CheckIdentifier(Text(name, std::move(fallback)), name);
}

std::string Parameters::Choice(const std::string& name, std::initializer_list<const char*> choices,
                               std::optional<std::string> fallback) const {
  if (fallback && !Has(name)) return *std::move(fallback);
  std::string expected;
  for (const char* choice : choices) {
    if (samples::Lowercase(choice) == samples::Lowercase(Text(name))) return choice;
    expected += (expected.empty() ? "" : " or ") + std::string(choice);
  }
  RefuseValue(name, Text(name), expected);
}

}  // namespace web
