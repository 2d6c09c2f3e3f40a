#include "ctl/arguments.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "ctl/failure.h"
#include "synod/internal/parse_number.h"
#include "text.h"

namespace synod::ctl {
namespace {

using flags::Quote;
using flags::Trim;

std::size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

void Arguments::Add(std::string_view name, std::string value) {
  values_[std::string(name)].push_back(std::move(value));
}

std::vector<std::string> Arguments::All(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

std::optional<std::string> Arguments::String(std::string_view name) const {
  if (!Has(name)) return std::nullopt;
  return All(name).back();
}

std::optional<std::uint64_t> Arguments::Number(std::string_view name) const {
  if (!Has(name)) return std::nullopt;
  return RequireNumber(name, *String(name));
}

std::optional<std::uint64_t> Arguments::Node(std::string_view name) const {
  const std::optional<std::uint64_t> node = Number(name);
  if (node == 0U) Fail(Exit::kUsage, name, " must be a node's id, and those start at 1");
  return node;
}

std::optional<std::chrono::milliseconds> Arguments::Time(std::string_view name) const {
  if (!Has(name)) return std::nullopt;
  const std::map<std::string_view, double> units{{"ms", 1},     {"s", 1e3},    {"m", 60e3},
                                                 {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
  const std::string text = Canonical(*String(name));
  std::string_view rest = text;
  double amount = TakeNumber<double>(rest).value_or(0);
  const auto unit = units.find(Trim(rest));
  amount *= unit == units.end() ? 0 : unit->second;
  if (!(amount >= 1 && amount <= 7 * units.at("d"))) {
    Fail(Exit::kUsage, name,
         " must be a time from 1ms to 7d with its unit, such as 30s or 10m, not ",
         Quote(*String(name)));
  }
  return std::chrono::milliseconds(static_cast<std::int64_t>(amount));
}

std::uint64_t RequireNumber(std::string_view name, std::string_view text) {
  text = Trim(text);
  const std::optional<std::uint64_t> number = ParseNumber<std::uint64_t>(text);
  if (!number) {
    Fail(Exit::kUsage, name, " must be a whole number from 0 to 2^64 - 1, not ", Quote(text));
  }
  return *number;
}

std::string Canonical(std::string_view word) {
  std::string out(Trim(word));
  for (std::size_t i = out.find_first_not_of('-'); i < out.size(); ++i) {
    const int c = static_cast<unsigned char>(out[i]);
    out[i] = static_cast<char>(c == '-' ? '_' : std::tolower(c));
  }
  return out;
}

std::string Suggestion(std::string_view word, const std::vector<std::string>& known) {
  const std::string typed = Canonical(word);
  std::string best;
  std::size_t least = typed.size() > 3 ? 3 : 2;
  for (const std::string& candidate : known) {
    const bool abbreviates = typed.size() > 2 && Canonical(candidate).starts_with(typed);
    const std::size_t distance = abbreviates ? 1 : EditDistance(typed, Canonical(candidate));
    if (distance < least) {
      best = candidate;
      least = distance;
    }
  }
  return best.empty() ? "" : Text("; did you mean '", best, "'?");
}

std::string Choose(std::string_view what, std::string_view word,
                   const std::vector<std::string>& known) {
  for (const std::string& candidate : known) {
    if (Canonical(candidate) == Canonical(word)) return candidate;
  }
  const std::string suggestion = Suggestion(word, known);
  Fail(Exit::kUsage, "there is no ", what, " ", Quote(word),
       suggestion.empty() ? Text("; there are: ", Join(known)) : suggestion);
}

}  // namespace synod::ctl
