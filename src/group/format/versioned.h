// A proposal with a min_application_version, as the log holds it. docs/log-format.md gives the
// bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "synod/types.h"

namespace synod {

// The library's own SMID, like kResultsSmid. An entry under it holds a VersionedValue.
inline constexpr Smid kVersionedSmid{0x6b1d'93c4'e7a2'58f3};

struct VersionedValue {
  std::uint64_t min_application_version = 0;
  Smid smid;  // These two are what the entry would have without a version.
  std::string_view value;
};

inline std::string EncodeVersioned(const VersionedValue& versioned) {
  std::string out;
  out.reserve(2 * kMaxVarintBytes + versioned.value.size());
  PutVarint(out, versioned.min_application_version);
  PutVarint(out, versioned.smid.value());
  out += versioned.value;
  return out;
}

// Null if it is malformed. It has a view into `bytes`.
inline std::optional<VersionedValue> ParseVersioned(std::string_view bytes) {
  Decoder in(bytes);
  const VersionedValue versioned{in.Varint(), Smid{in.Varint()}, in.rest()};
  return in.ok() ? std::optional(versioned) : std::nullopt;
}

}  // namespace synod
