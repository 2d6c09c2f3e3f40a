#include "base/bytes.h"

#include <xxhash.h>

#include "base/coding.h"

namespace synod {

std::uint64_t Hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t HashNumber(std::uint64_t number, std::uint64_t seed) {
  return Hash(RawBytes(number), seed);
}

}  // namespace synod
