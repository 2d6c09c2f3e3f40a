// What a fuzz target supplies, and what the targets share. A broken property aborts.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/coding.h"

namespace synod::fuzz {

using Strings = std::vector<std::string>;

struct Parser {
  const char* name;
  bool (*check)(std::string_view input);  // True if the parser accepted the input.
  Strings seeds;                          // It must accept them all.
};

// Each target defines this. The first byte of an input picks the parser.
std::vector<Parser> Parsers();

template <Packed T>
void Overwrite(std::string& bytes, std::size_t offset, const T& value) {
  bytes.replace(offset, sizeof value, RawBytes(value));
}

// `choice` picks the bit.
inline std::string FlipBit(std::string bytes, std::uint64_t choice) {
  char& byte = bytes[choice / 8 % bytes.size()];
  byte = static_cast<char>(byte ^ (1 << choice % 8));
  return bytes;
}

// Two bytes of size, and then the piece. TakePiece forgives a size that is too large.
inline std::string Piece(std::string_view bytes) {
  std::string piece;
  PutFixed(piece, static_cast<std::uint16_t>(bytes.size()));
  return piece.append(bytes);
}

inline std::string_view TakePiece(Decoder& in) {
  const std::size_t size = in.Fixed<std::uint16_t>();
  return in.Take(std::min(size, in.rest().size()));
}

}  // namespace synod::fuzz
