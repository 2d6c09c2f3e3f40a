#include <algorithm>
#include <cstdint>

#include "synod/internal/parse_number.h"
#include "synod/plugins/flags.h"
#include "text.h"

namespace synod {
namespace {

using flags::Invalid;
using flags::kSpace;
using flags::Quote;
using flags::Trim;

// Takes the text up to the first of `stops` off `text`, and the white space after it.
std::string_view TakeUntil(std::string_view stops, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find_first_of(stops));
  text = Trim(text.substr(taken.size()));
  return taken;
}

Result<Member> TakeMember(std::string_view& text) {
  const std::string entry = Quote(Trim(text.substr(0, text.find(','))));
  const std::string_view digits = TakeUntil("@, \t\r\n", text);
  if (!text.starts_with('@')) return Invalid(entry + " is not of the form id@host:port");
  const std::uint64_t id = ParseNumber<std::uint64_t>(digits).value_or(0);
  if (id == 0) {
    return Invalid("the id in " + entry + " must be a whole number from 1 to 2^64 - 1");
  }
  text = Trim(text.substr(1));
  const std::string_view address = TakeUntil(", \t\r\n", text);
  if (address.find_first_of("@;") != std::string_view::npos) {
    return Invalid("separate the members in " + entry + " with commas");
  }
  if (address.find(':') == std::string_view::npos) {
    return Invalid("the address in " + entry + " must be host:port");
  }
  return Member{NodeId{id}, std::string(address)};
}

}  // namespace

Result<std::vector<Member>> ParseMembers(std::string_view text) {
  const std::string separators = "," + std::string(kSpace);
  std::vector<Member> members;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
    if (text.empty()) break;
    Result<Member> member = TakeMember(text);
    if (!member.ok()) return member.status();
    members.push_back(std::move(member).value());
  }
  if (members.empty()) return Invalid("no member is given; write 1@host:port,2@host:port,...");
  return members;
}

}  // namespace synod
