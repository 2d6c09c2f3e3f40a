#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "synod/internal/parse_number.h"
#include "synod/plugins/flags.h"
#include "text.h"

namespace synod {
namespace {

// Every 64-bit number is exact in it, on x86-64 and AArch64.
using Wide = long double;

std::optional<Wide> BytesPer(std::string unit) {
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  if (power == std::string_view::npos) return std::nullopt;
  const std::string rest = unit.substr(1);
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(Wide{1024}, power + 1);
  if (rest == "b") return std::pow(Wide{1000}, power + 1);
  return std::nullopt;
}

}  // namespace

Result<std::uint64_t> ParseSize(std::string_view text) {
  text = flags::Trim(text);
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<Wide> number = ParseNumber<Wide>(text.substr(0, digits));
  const std::optional<Wide> unit = BytesPer(std::string(flags::Trim(text.substr(digits))));
  if (!number || !unit) {
    return flags::Invalid(flags::Quote(text) + " is not a size such as 4096, 64MiB, 1.5G or 2GB");
  }
  if (*unit == 1 && text.find('.') != std::string_view::npos) {
    return flags::Invalid(flags::Quote(text) + " has a fraction, so it needs a unit such as MiB");
  }
  const Wide bytes = std::round(*number * *unit);
  if (bytes >= std::pow(Wide{2}, 64)) return flags::Invalid(flags::Quote(text) + " is too large");
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace synod
