// The values on a command line. Whatever cannot be read as asked is a usage Failure.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace synod::ctl {

// Flags go by names such as "--group", and operands by names such as "GROUP".
class Arguments {
 public:
  void Add(std::string_view name, std::string value);

  bool Has(std::string_view name) const { return values_.contains(name); }
  std::vector<std::string> All(std::string_view name) const;

  // Of several values, the last counts.
  std::optional<std::string> String(std::string_view name) const;
  std::optional<std::uint64_t> Number(std::string_view name) const;
  std::optional<std::uint64_t> Node(std::string_view name) const;
  std::optional<std::chrono::milliseconds> Time(std::string_view name) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

// Fails unless `text` is a whole number. `name` is for the message.
std::uint64_t RequireNumber(std::string_view name, std::string_view text);

// Trimmed, in lower case, and with '_' for each '-' after the leading ones.
std::string Canonical(std::string_view word);

// Ends a message about a mistyped `word`: "; did you mean 'status'?", or nothing if none is close.
std::string Suggestion(std::string_view word, const std::vector<std::string>& known);

// The one of `known` that `word` spells. `what` is for the message.
std::string Choose(std::string_view what, std::string_view word,
                   const std::vector<std::string>& known);

}  // namespace synod::ctl
