// A request's named values. Whatever is wrong with one throws a Refusal that names it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "web/refusal.h"

namespace web {

using Json = nlohmann::json;

constexpr int kMaxJsonDepth = 8;
constexpr std::size_t kMaxNameBytes = 200;

// `what` names the text in a refusal.
Json ParseJson(std::string_view text, const std::string& what);

// About the memory that `json` takes.
std::size_t Footprint(const Json& json);

// The pieces between commas, trimmed, without the empty ones.
std::vector<std::string> SplitList(std::string_view text);

// `text`, if it is made of letters, digits, '.', '_' and '-'.
std::string CheckIdentifier(const std::string& text, const std::string& what);

class Parameters {
 public:
  Parameters() = default;

  // From the members of an object. One that is no string becomes its JSON text.
  explicit Parameters(const Json& object);

  // Both must be UTF-8, and are trimmed. A repeat must agree.
  void Add(std::string_view name, std::string_view value);

  const std::map<std::string, std::string>& all() const { return values_; }

  // An empty value counts as missing. Without a fallback, a value is required.
  bool Has(const std::string& name) const { return !Text(name, "").empty(); }
  std::string Text(const std::string& name, std::optional<std::string> fallback = {}) const;
  bool Flag(const std::string& name, bool fallback) const;
  double Number(const std::string& name, double least, double most,
                std::optional<double> fallback = {}) const;
  std::int64_t Integer(const std::string& name, std::int64_t least, std::int64_t most,
                       std::optional<std::int64_t> fallback = {}) const;

  // Short, and without control characters.
  std::string Name(const std::string& name, std::optional<std::string> fallback = {}) const;
  std::string Identifier(const std::string& name, std::optional<std::string> fallback = {}) const;

  // One of `choices`, as spelled there, in whatever letter case it was given.
  std::string Choice(const std::string& name, std::initializer_list<const char*> choices,
                     std::optional<std::string> fallback = {}) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace web
