// The values that callers propose.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "bench/ledger.h"

namespace bench {

inline std::string RandomBytes(std::size_t size) {
  std::string bytes(std::max(size, kTagBytes), '\0');
  std::ranges::generate(bytes, std::mt19937(1));
  return bytes;
}

// One caller's values: the same random bytes, under a tag made of node, caller and a counter.
class Values {
 public:
  Values(synod::NodeId node, std::size_t caller, std::string bytes)
      : origin_(node.value() << 56 | caller << 36), bytes_(std::move(bytes)) {}

  std::string_view current() const { return bytes_; }
  std::string_view Next() { return At(++counter_); }
  std::string_view At(std::uint64_t counter) {
    const std::uint64_t tag = origin_ + counter;
    std::memcpy(bytes_.data(), &tag, kTagBytes);
    return bytes_;
  }

 private:
  std::uint64_t origin_;
  std::uint64_t counter_ = 0;
  std::string bytes_;
};

}  // namespace bench
