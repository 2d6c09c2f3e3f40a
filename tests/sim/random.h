#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "base/time.h"

namespace synod::sim {

// Avoids the standard distributions, whose results differ between libraries. Never draw twice in
// the arguments of one call: their order differs between compilers.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t Next() { return engine_(); }
  std::uint64_t Below(std::uint64_t limit) { return Next() % limit; }
  bool Chance(double probability) {
    return probability > 0 && static_cast<double>(Next() >> 11) < probability * 0x1p53;
  }
  Duration UpTo(Duration limit) { return Duration(Below(limit.count() + 1)); }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }
  template <typename T>
  T OneOf(const std::vector<T>& choices) {
    return choices[Below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace synod::sim
