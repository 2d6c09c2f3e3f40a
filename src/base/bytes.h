// Hashes of bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "synod/bytes.h"

namespace synod {

// XXH3, 64 bits. It is part of the stored and wire formats.
std::uint64_t Hash(std::string_view bytes, std::uint64_t seed = 0);

// The hash of `number` as 8 little-endian bytes.
std::uint64_t HashNumber(std::uint64_t number, std::uint64_t seed);

// Bytes with their hash, which a node computes once for the wire, the log and the running checksum.
class Value {
 public:
  Value() = default;
  explicit Value(Bytes bytes) : bytes_(std::move(bytes)), digest_(Hash(bytes_.view())) {}
  explicit Value(std::string text) : Value(Bytes(std::move(text))) {}

  const Bytes& bytes() const { return bytes_; }
  std::string_view view() const { return bytes_.view(); }
  std::size_t size() const { return bytes_.size(); }
  std::uint64_t digest() const { return digest_; }

 private:
  static constexpr std::uint64_t kEmptyDigest = 0x2d06800538d394c2;

  Bytes bytes_;
  std::uint64_t digest_ = kEmptyDigest;
};

}  // namespace synod
