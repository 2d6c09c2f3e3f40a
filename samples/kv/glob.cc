#include "kv/glob.h"

#include <algorithm>

namespace kv {
namespace {

constexpr std::size_t kWordBits = 64;

std::uint64_t BitOf(std::size_t state) { return std::uint64_t{1} << (state % kWordBits); }

// Takes one byte off `pattern`, with the backslash that may stand before it.
unsigned char TakeLiteral(std::string_view& pattern) {
  if (pattern.size() > 1 && pattern.front() == '\\') pattern.remove_prefix(1);
  const unsigned char byte = pattern.front();
  pattern.remove_prefix(1);
  return byte;
}

// Takes what follows a '['. As in Redis, the pattern's end closes it too, and a range may be
// reversed or end with ']'.
std::bitset<256> TakeClass(std::string_view& pattern) {
  const bool negated = pattern.starts_with('^');
  if (negated) pattern.remove_prefix(1);
  std::bitset<256> bytes;
  while (!pattern.empty() && pattern.front() != ']') {
    if (pattern.size() > 2 && pattern[0] != '\\' && pattern[1] == '-') {
      const unsigned char one = pattern[0];
      const unsigned char other = pattern[2];
      for (int byte = std::min(one, other); byte <= std::max(one, other); ++byte) bytes.set(byte);
      pattern.remove_prefix(3);
    } else {
      bytes.set(TakeLiteral(pattern));
    }
  }
  if (!pattern.empty()) pattern.remove_prefix(1);
  return negated ? ~bytes : bytes;
}

}  // namespace

Glob::Glob(std::string_view pattern)
    : looping_(pattern.size() / kWordBits + 1), onward_(256, looping_) {
  bool only_literals = true;
  while (!pattern.empty()) {
    const char first = pattern.front();
    if (first != '*' && first != '?' && first != '[') {
      const unsigned char byte = TakeLiteral(pattern);
      if (only_literals) prefix_ += static_cast<char>(byte);
      AddItem(std::bitset<256>().set(byte));
      continue;
    }
    only_literals = false;
    pattern.remove_prefix(1);
    if (first == '*') {
      looping_[items_ / kWordBits] |= BitOf(items_);
    } else {
      AddItem(first == '?' ? std::bitset<256>().set() : TakeClass(pattern));
    }
  }
}

void Glob::AddItem(const std::bitset<256>& bytes) {
  for (std::size_t byte = 0; byte < bytes.size(); ++byte) {
    if (bytes[byte]) onward_[byte][items_ / kWordBits] |= BitOf(items_);
  }
  ++items_;
}

bool Glob::Matches(std::string_view text) const {
  const auto has_last = [this](const States& states) {
    return (states[items_ / kWordBits] & BitOf(items_)) != 0;
  };
  const bool ends_with_star = has_last(looping_);
  States states(looping_.size());
  states.front() = 1;
  for (const unsigned char byte : text) {
    if (ends_with_star && has_last(states)) return true;
    std::uint64_t carry = 0;
    std::uint64_t any = 0;
    for (std::size_t i = 0; i < states.size(); ++i) {
      const std::uint64_t moving = states[i] & onward_[byte][i];
      states[i] = (states[i] & looping_[i]) | (moving << 1) | carry;
      carry = moving >> (kWordBits - 1);
      any |= states[i];
    }
    if (any == 0) return false;
  }
  return has_last(states);
}

}  // namespace kv
