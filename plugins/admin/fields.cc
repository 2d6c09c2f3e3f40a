#include "fields.h"

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>

#include "synod/internal/parse_number.h"
#include "words.h"

namespace synod::admin {
namespace {

std::string ListOf(const auto& words) {
  std::string list;
  for (const auto& word : words) list.append(list.empty() ? "" : ", ").append(word);
  return list;
}

}  // namespace

Fields::Fields(const Request& request) {
  const bool reads = request.method == "GET" || request.method == "HEAD";
  noun_ = reads ? "parameter" : "field";
  for (const auto& [name, value] : request.query) {
    if (name.empty() && value.empty()) continue;  // A stray '&'.
    if (!reads) {
      Fail(Cat("a change takes no parameter; put ", Quote(name), " in the body"));
    } else if (!values_.emplace(name, value).second) {
      Fail(Cat(Quote(name), " is given twice"));
    }
  }
  if (Trim(request.body).empty()) return;
  if (reads) {
    Fail("a GET takes no body");
  } else {
    ParseBody(request.body);
  }
}

void Fields::ParseBody(const std::string& body) {
  using Event = Json::parse_event_t;
  std::set<std::string> names;
  const auto watch = [&names](int depth, Event event, const Json& parsed) {
    if (event == Event::array_start || (event == Event::object_start && depth > 0)) {
      throw std::invalid_argument("the body must be one JSON object, with nothing nested in it");
    }
    if (event == Event::key && !names.insert(parsed.get<std::string>()).second) {
      throw std::invalid_argument(Quote(parsed.get<std::string>()) + " is given twice");
    }
    return true;
  };
  try {
    Json parsed = Json::parse(body, watch);
    if (!parsed.is_object()) return Fail("the body must be one JSON object");
    values_ = std::move(parsed);
  } catch (const std::invalid_argument& error) {
    Fail(error.what());
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // It starts with "[json.exception...] ".
    Fail(Cat("the body is not JSON: ", what.substr(what.find(' ') + 1)));
  }
}

const Json* Fields::Find(std::string_view name) {
  const auto field = values_.find(known_.emplace_back(name));
  return field == values_.end() ? nullptr : &*field;
}

void Fields::Fail(std::string why) {
  if (fault_.ok()) fault_ = Invalid(std::move(why));
}

std::nullopt_t Fields::Reject(std::string_view name, std::string_view wanted) {
  const Json& value = values_.at(std::string(name));
  Fail(Cat("the ", noun_, " '", name, "' must be ", wanted, ", not ",
           Quote(value.is_string() ? value.get<std::string>() : value.dump())));
  return std::nullopt;
}

std::optional<std::uint64_t> Fields::Number(std::string_view name, std::uint64_t min,
                                            std::uint64_t max) {
  const Json* value = Find(name);
  if (value == nullptr) return std::nullopt;
  std::optional<std::uint64_t> number;
  if (value->is_number_unsigned()) number = value->get<std::uint64_t>();
  if (value->is_string()) number = ParseNumber<std::uint64_t>(Trim(value->get<std::string>()));
  if (number && *number >= min && *number <= max) return number;
  return Reject(name, Cat("a whole number from ", min, " to ", max));
}

std::optional<bool> Fields::Boolean(std::string_view name) {
  if (const auto field = values_.find(std::string(name));
      field != values_.end() && field->is_boolean()) {
    return Find(name)->get<bool>();
  }
  constexpr std::array<std::string_view, 2> kTruth{"false", "true"};
  const std::optional<std::size_t> index = Choice(name, kTruth);
  return index ? std::optional(*index == 1) : std::nullopt;
}

std::optional<std::string> Fields::Text(std::string_view name) {
  const Json* value = Find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) return Reject(name, "a string");
  std::string text = value->get<std::string>();
  if (text.find('\0') != std::string::npos) return Reject(name, "free of zero bytes");
  return text;
}

std::optional<std::size_t> Fields::Choice(std::string_view name,
                                          std::span<const std::string_view> choices) {
  const Json* value = Find(name);
  if (value == nullptr) return std::nullopt;
  if (value->is_string()) {
    const auto choice = std::ranges::find(choices, Lower(Trim(value->get<std::string>())));
    if (choice != choices.end()) return choice - choices.begin();
  }
  return Reject(name, "one of " + ListOf(choices));
}

void Fields::Require(std::string_view name) {
  if (!values_.contains(std::string(name))) Fail(Cat("the ", noun_, " '", name, "' is missing"));
}

Status Fields::Check() const {
  // A misspelt name comes first, because it also explains a missing one.
  for (const auto& field : values_.items()) {
    if (std::ranges::find(known_, field.key()) != known_.end()) continue;
    return Invalid(Cat("unknown ", noun_, " ", Quote(field.key()), "; this request takes ",
                       known_.empty() ? "none" : ListOf(known_)));
  }
  return fault_;
}

}  // namespace synod::admin
