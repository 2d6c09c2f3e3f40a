#include "storage/segments/manifest.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/coding.h"
#include "base/text.h"
#include "storage/segments/manifest.pb.h"

namespace synod::storage {
namespace {

constexpr std::string_view kMagic = "SYNODLOG";
constexpr std::uint32_t kFormatVersion = 1;

}  // namespace

std::string EncodeManifest(const Manifest& manifest) {
  pb::Manifest body;
  body.set_salt(manifest.salt);
  body.set_next_sequence(manifest.next_sequence);
  body.set_clean(manifest.clean);
  for (const Segment& segment : manifest.segments) {
    pb::Segment& stored = *body.add_segments();
    stored.set_sequence(segment.sequence);
    stored.set_size(segment.size);
    stored.set_closed(segment.closed);
    if (segment.seal) stored.set_seal(*segment.seal);
  }
  std::string covered;
  PutFixed(covered, kFormatVersion);
  covered += body.SerializeAsString();
  return Text(kMagic, RawBytes(Hash(covered)), covered);
}

Result<Manifest> DecodeManifest(std::string_view bytes, const std::string& path) {
  const Status damaged = Error(StatusCode::kCorruption, path, " is damaged");
  Decoder in(bytes);
  const std::string_view magic = in.Take(kMagic.size());
  const auto checksum = in.Fixed<std::uint64_t>();
  // The checksum comes first, so that a damaged version is not taken for a newer one.
  if (magic != kMagic || checksum != Hash(in.rest())) return damaged;
  const auto version = in.Fixed<std::uint32_t>();
  if (version > kFormatVersion) {
    return Error(StatusCode::kUnsupported, path, " has format version ", version,
                 ", and this release of Synod reads only up to version ", kFormatVersion);
  }
  pb::Manifest body;
  if (version == 0 || !body.ParseFromString(std::string(in.rest()))) return damaged;
  Manifest manifest{.salt = body.salt(), .next_sequence = body.next_sequence()};
  manifest.clean = body.clean();
  std::uint64_t last = 0;
  for (const pb::Segment& stored : body.segments()) {
    if (stored.sequence() <= last) return damaged;
    last = stored.sequence();
    manifest.segments.push_back({last, stored.size(), stored.closed()});
    if (stored.has_seal() && stored.seal() < stored.size())
      manifest.segments.back().seal = stored.seal();
  }
  if (manifest.next_sequence <= last) return damaged;  // The next segment would overwrite one.
  // A start finds the ends of only the last open segments, and deletes any other as empty.
  if (!std::ranges::is_partitioned(manifest.segments, &Segment::closed)) return damaged;
  return manifest;
}

}  // namespace synod::storage
