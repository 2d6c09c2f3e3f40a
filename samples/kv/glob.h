// The patterns of SCAN's MATCH, with Redis's syntax: * ? [a-z] [^a-z] and \ before any byte.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kv {

inline constexpr std::size_t kMaxPatternBytes = 1024;

// It follows all ways through the pattern at once, as a set of states with a bit for each. So it
// never backtracks: a byte of text costs one step for each 64 bytes of the pattern.
class Glob {
 public:
  explicit Glob(std::string_view pattern);

  bool Matches(std::string_view text) const;

  // Every match starts with it.
  const std::string& prefix() const { return prefix_; }

 private:
  // Bit i stands for having matched the first i items. A star is no item.
  using States = std::vector<std::uint64_t>;

  void AddItem(const std::bitset<256>& bytes);

  std::size_t items_ = 0;
  States looping_;              // Those that a star follows, which any byte keeps.
  std::vector<States> onward_;  // For each byte, those that it takes to the next.
  std::string prefix_;
};

}  // namespace kv
