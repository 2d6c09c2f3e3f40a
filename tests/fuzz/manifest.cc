// What says whose a data directory is and what it holds: the manifest and its copy, the identity,
// the lineage and file names.
#include "storage/segments/manifest.h"

#include <algorithm>

#include "base/text.h"
#include "fuzz/fuzz.h"
#include "fuzz/map_log.h"
#include "fuzz/samples.h"
#include "node/datadir/identity.h"
#include "node/datadir/lineage.h"
#include "storage/file_names.h"
#include "storage/segments/manifest_files.h"
#include "support/sim_file_system.h"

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
    SYNOD_CHECK(!segment.seal || *segment.seal < segment.size);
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

// The input is a piece for the main file, and then the copy. The copy counts only if the main file
// does not, and what is stored again is read back from either.
bool CheckManifestFiles(std::string_view input) {
  const std::string main_path = Text("data/", storage::kManifestName);
  Decoder in(input);
  const std::string_view main = TakePiece(in);
  test::SimFileSystem disk(1);
  SYNOD_CHECK(disk.CreateDirectories("data").ok());
  if (!main.empty()) disk.SetContents(main_path, main);
  disk.SetContents(Text("data/", storage::kManifestCopyName), in.rest());
  storage::ManifestFiles files(disk, "data");
  const auto found = files.Load();
  const auto from_main = storage::DecodeManifest(main, "");
  if (!found.ok() || !found.value().manifest) {
    const StatusCode code = found.status().code();
    SYNOD_CHECK(!from_main.ok());
    SYNOD_CHECK(found.ok() ? main.empty()
                           : code == StatusCode::kCorruption || code == StatusCode::kUnsupported);
    return false;
  }
  const storage::Manifest manifest = found.value().manifest.value_or(storage::Manifest{});
  const std::string encoded = EncodeManifest(manifest);
  SYNOD_CHECK(from_main.ok() ? EncodeManifest(from_main.value()) == encoded
                             : !found.value().in_both && !found.value().damage.empty());
  SYNOD_CHECK(files.Prepare(manifest).ok() && files.Commit(manifest).ok());
  SYNOD_CHECK(files.Load().value().in_both);
  disk.SetContents(main_path, FlipBit(encoded, Hash(input)));
  const auto from_copy = files.Load().value().manifest;
  SYNOD_CHECK(from_copy && EncodeManifest(*from_copy) == encoded);
  return true;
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

  Result<Identity> first = ClaimIdentity(log, options, 1);
  if (!first.ok()) {
    SYNOD_CHECK(log.LoadState(record.group, record.key).value() == input);
    return false;
  }
  Identity& expected = first.value();
  SYNOD_CHECK(expected.node == options.node_id && expected.longest_grant >= options.lease);
  ++expected.start_count;
  const Identity second = ClaimIdentity(log, options, 2).value();
  SYNOD_CHECK(IdentityRecord(second).meta == IdentityRecord(expected).meta);
  return true;
}

// The input is the lineage, the progress and the sightings, a piece each. A start adds itself to
// the lineage and makes a stamp. The lineage then includes that stamp and nothing beyond it.
bool CheckLineage(std::string_view input) {
  std::vector<Record> records{LineageRecord({}), ProgressRecord({}), SightingsRecord({})};
  Decoder in(input);
  for (Record& record : records) record.meta = TakePiece(in);
  MapLog log;
  SYNOD_CHECK(log.Store(records).ok());
  Identity identity = SampleIdentity();
  identity.start = StartId{99};
  const Result<Sightings> sightings = LoadSightings(log);
  const Result<Lineage> lineage = ClaimLineage(log, identity, /*fingerprint=*/1);
  if (!sightings.ok() || !lineage.ok()) {
    const Status refusal = sightings.ok() ? lineage.status() : sightings.status();
    SYNOD_CHECK(refusal.code() == StatusCode::kUnsupported);
    return false;
  }
  Lineage stamped = lineage.value();
  Sighting now{identity.directory, identity.start_count, identity.start, ++stamped.progress};
  SYNOD_CHECK(stamped.Includes(now) && log.Store({ProgressRecord(stamped)}).ok());
  identity.start = StartId{101};
  const Lineage next = ClaimLineage(log, identity, /*fingerprint=*/1).value();
  SYNOD_CHECK(next.Includes(now));
  SYNOD_CHECK(++now.progress == 0 || !next.Includes(now));
  for (const auto& [node, sighting] : sightings.value()) {
    SYNOD_CHECK(next.Includes(sighting) || sighting.directory == identity.directory);
  }
  SYNOD_CHECK(log.Store({SightingsRecord(sightings.value())}).ok());
  SYNOD_CHECK(LoadSightings(log).value() == sightings.value());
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
  const std::string manifest =
      storage::EncodeManifest({42, 9, {{3, 8192, true, 4096}, {7, 4096, false}, {8, 4096, false}}});
  const std::string copy = Text(RawBytes(static_cast<std::uint32_t>(manifest.size())), manifest);
  const DirectoryId directory = SampleIdentity().directory;
  const Lineage lineage{directory, {{1, StartId{3}, 0}, {2, StartId{5}, 4}}, 9, 1, 6, "old",
                        "fork"};
  const Sightings sightings{{NodeId{300}, {directory, 1, StartId{3}, 4}}};
  return {
      {"manifest", CheckManifest, {manifest, storage::EncodeManifest({})}},
      {"copy",
       CheckManifestFiles,
       {Piece(manifest) + copy, Piece(FlipBit(manifest, 80)) + copy + "stale", Piece("") + copy}},
      {"identity", CheckIdentity, {IdentityRecord(SampleIdentity()).meta}},
      {"lineage",
       CheckLineage,
       {Piece(LineageRecord(lineage).meta) + Piece(ProgressRecord(lineage).meta) +
        Piece(SightingsRecord(sightings).meta)}},
      {"name",
       CheckFileName,
       {storage::SegmentName(1), Text(storage::SegmentName(-1), storage::kSpareSuffix),
        AsideName(1, AsideStage::kDraft), AsideName(2, AsideStage::kMoving),
        AsideName(3, AsideStage::kDone)}}};
}

}  // namespace synod::fuzz
