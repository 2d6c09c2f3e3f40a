// A wake-up of a state machine, as the log holds it. docs/log-format.md gives the bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "synod/types.h"

namespace synod {

// The library's own SMID, like kResultsSmid. The value of an entry under it names the state machine
// to wake.
inline constexpr Smid kWakeUpSmid{0x6b1d'93c4'e7a2'58f2};

inline std::string EncodeWakeUp(Smid smid) {
  std::string out;
  PutVarint(out, smid.value());
  return out;
}

// Null if it is malformed.
inline std::optional<Smid> ParseWakeUp(std::string_view bytes) {
  Decoder in(bytes);
  const Smid smid{in.Varint()};
  return in.finished() ? std::optional(smid) : std::nullopt;
}

}  // namespace synod
