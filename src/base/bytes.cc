#include "base/bytes.h"

#include <xxhash.h>

#include "base/coding.h"

namespace synod {

Bytes Bytes::CopyOf(std::string_view bytes) {
  if (bytes.empty()) return {};
  auto owner = std::make_shared_for_overwrite<char[]>(bytes.size());
  const std::string_view copy(owner.get(), bytes.copy(owner.get(), bytes.size()));
  return {std::move(owner), copy};
}

std::uint64_t Hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t HashNumber(std::uint64_t number, std::uint64_t seed) {
  return Hash(RawBytes(number), seed);
}

}  // namespace synod
