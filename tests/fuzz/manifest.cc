// What says whose a data directory is and what it holds: the manifest, the identity and file names.
#include "storage/manifest.h"

#include <algorithm>

#include "base/text.h"
#include "fuzz/fuzz.h"
#include "fuzz/map_log.h"
#include "fuzz/samples.h"
#include "node/identity.h"
#include "storage/file_names.h"

namespace synod::fuzz {
namespace {

using storage::AsideStage;

bool CheckManifestBytes(std::string_view bytes) {
  const auto manifest = storage::DecodeManifest(bytes, "manifest");
  if (!manifest.ok()) {
    const StatusCode code = manifest.status().code();
    SYNOD_CHECK(code == StatusCode::kCorruption || code == StatusCode::kUnsupported);
    return false;
  }
  // The log searches the list by bisection, and overwrites the segment `next_sequence`.
  std::uint64_t last = 0;
  for (const storage::Segment& segment : manifest.value().segments) {
    SYNOD_CHECK(std::exchange(last, segment.sequence) < segment.sequence);
  }
  SYNOD_CHECK(last < manifest.value().next_sequence);
  SYNOD_CHECK(std::ranges::is_partitioned(manifest.value().segments, &storage::Segment::closed));

  const std::string encoded = EncodeManifest(manifest.value());
  SYNOD_CHECK(EncodeManifest(storage::DecodeManifest(encoded, "").value()) == encoded);
  const Status damaged = storage::DecodeManifest(FlipBit(encoded, Hash(bytes)), "").status();
  SYNOD_CHECK(damaged.code() == StatusCode::kCorruption);
  return true;
}

bool CheckManifest(std::string_view input) {
  const bool accepted = CheckManifestBytes(input);
  if (input.size() < 16) return accepted;
  std::string sealed(input);
  Overwrite(sealed, 8, Hash(input.substr(16)));
  return CheckManifestBytes(sealed);
}

Identity SampleIdentity() {
  return {"cluster", NodeId{1},   DirectoryId{11},       2,
          3,         Duration(4), OneOfEachRole().seats, {{NodeId{300}, "host:1"}}};
}

// A node claims only its own directory, leaves any other as it was, and reads what it wrote.
bool CheckIdentity(std::string_view input) {
  const Identity sample = SampleIdentity();
  Options options;
  options.node_id = sample.node;
  options.cluster_name = sample.cluster_name;
  options.group_count = sample.group_count;
  Record record = IdentityRecord(sample);
  record.meta = input;
  MapLog log;
  SYNOD_CHECK(log.Store({record}).ok());

  Result<Identity> first = ClaimIdentity(log, options, false, 1);
  if (!first.ok()) {
    SYNOD_CHECK(log.LoadState(record.group, record.key).value() == input);
    return false;
  }
  Identity& expected = first.value();
  SYNOD_CHECK(expected.node == options.node_id && expected.longest_pledge >= options.lease);
  ++expected.start_count;
  const Identity second = ClaimIdentity(log, options, false, 2).value();
  SYNOD_CHECK(IdentityRecord(second).meta == IdentityRecord(expected).meta);
  return true;
}

// The log takes a name for its own, and may delete the file, only if it could have made it.
bool CheckFileName(std::string_view input) {
  const std::string name(input);
  int meanings = 0;
  if (const auto sequence = storage::SequenceOf(name)) {
    SYNOD_CHECK(storage::SegmentName(*sequence) == name);
    ++meanings;
  }
  if (storage::IsSpare(name)) {
    SYNOD_CHECK(Text(storage::SegmentName(std::stoull(name)), storage::kSpareSuffix) == name);
    ++meanings;
  }
  const std::uint64_t number = Decoder(input).Fixed<std::uint64_t>();
  SYNOD_CHECK(storage::SequenceOf(storage::SegmentName(number)) == number);
  for (const AsideStage stage : {AsideStage::kDraft, AsideStage::kMoving, AsideStage::kDone}) {
    SYNOD_CHECK(LastAside({AsideName(number, stage)}, stage) == number);
    if (const std::uint64_t last = LastAside({name}, stage); last != 0) {
      SYNOD_CHECK(AsideName(last, stage) == name);
      ++meanings;
    }
  }
  SYNOD_CHECK(meanings <= 1);
  return meanings == 1;
}

}  // namespace

std::vector<Parser> Parsers() {
  const storage::Manifest manifest{42, 9, {{3, 8192, true}, {7, 4096, false}, {8, 4096, false}}};
  return {{"manifest", CheckManifest, {EncodeManifest(manifest), storage::EncodeManifest({})}},
          {"identity", CheckIdentity, {IdentityRecord(SampleIdentity()).meta}},
          {"name",
           CheckFileName,
           {storage::SegmentName(1), Text(storage::SegmentName(-1), storage::kSpareSuffix),
            AsideName(1, AsideStage::kDraft), AsideName(2, AsideStage::kMoving),
            AsideName(3, AsideStage::kDone)}}};
}

}  // namespace synod::fuzz
