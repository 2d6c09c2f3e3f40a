// A checkpoint's manifest, which may come from a peer, and the reading of snapshots by it.
#include "group/format/checkpoint.h"

#include "base/text.h"
#include "fuzz/fuzz.h"
#include "fuzz/samples.h"
#include "group/format/checkpoint_reader.h"
#include "leveldb/memory_snapshot.h"
#include "leveldb/snapshot_format.h"
#include "support/sim_file_system.h"

namespace synod::fuzz {
namespace {

using Extents = std::vector<CheckpointManifest::Extent>;

constexpr std::size_t kMaxSavedBytes = 512;  // SaveAs is slow with tiny blocks.

// Deals `data` out to the files, of which the last may come short, and puts their hashes right.
Strings SealFiles(CheckpointManifest& manifest, std::string_view data) {
  Strings contents;
  for (CheckpointManifest::File& file : manifest.files) {
    std::string_view rest = contents.emplace_back(data.substr(0, file.size));
    data.remove_prefix(rest.size());
    for (std::uint64_t& hash : file.hashes) {
      const std::string_view block = rest.substr(0, manifest.block_bytes);
      hash = Hash(block);
      rest.remove_prefix(block.size());
    }
  }
  return contents;
}

// A part reads as its extents joined. It may fail only if it lies in a file that is short.
void CheckPart(test::SimFileSystem& disk, CheckpointReader& reader, const std::string& name,
               const Extents& extents, const CheckpointManifest& manifest, const Strings& files) {
  const Result<std::string> all = reader.ReadAll(name);
  std::string expected;
  bool whole = true;
  for (const auto& [file, offset, size] : extents) {
    whole &= files.at(file).size() == manifest.files[file].size;
    if (all.ok() && size != 0) {
      SYNOD_CHECK(offset < files[file].size() && size <= files[file].size() - offset);
      expected += files[file].substr(offset, size);
    }
  }
  if (!all.ok()) {
    SYNOD_CHECK(!whole && reader.failure().code() == StatusCode::kCorruption);
    return;
  }
  SYNOD_CHECK(all.value() == expected);
  const std::size_t offset = Hash(expected, 1) % (expected.size() + 1);
  const std::size_t size = Hash(expected, 2) % (expected.size() + 2);
  SYNOD_CHECK(reader.Read(name, offset, size).value() == expected.substr(offset, size));
  if (expected.size() > kMaxSavedBytes) return;
  SYNOD_CHECK(reader.SaveAs(name, "saved").ok() && disk.Contents("saved") == expected);
}

// The input is a manifest, and then the contents of its files.
bool CheckCheckpoint(std::string_view input) {
  Decoder in(input);
  Result<CheckpointManifest> decoded = DecodeManifest(TakePiece(in));
  if (!decoded.ok()) {
    const StatusCode code = decoded.status().code();
    SYNOD_CHECK(code == StatusCode::kCorruption || code == StatusCode::kUnsupported);
    return false;
  }
  CheckpointManifest& manifest = decoded.value();
  const Strings files = SealFiles(manifest, in.rest());
  const Checkpoint made("parent", "name", manifest, EncodeManifest(manifest));
  test::SimFileSystem disk(1);
  SYNOD_CHECK(disk.CreateDirectories(made.directory()).ok() && made.Seal(disk).ok());
  for (std::size_t file = 0; file < files.size(); ++file) {
    if (files[file].empty()) continue;
    disk.SetContents(CheckpointFilePath(made.directory(), file), files[file]);
  }

  const auto loaded = Checkpoint::Load(disk, "parent", {"name", made.encoded().digest()}).value();
  SYNOD_CHECK(EncodeManifest(loaded->manifest()).view() == made.encoded().view());
  SYNOD_CHECK(loaded->instance() ==
              manifest.apply_states.at(manifest.apply_states.size() - 1).mark.instance);
  std::uint64_t bytes = 0;
  for (std::uint64_t number = 0; number < loaded->block_count(); ++number) {
    const Checkpoint::Block block = loaded->Locate(number);
    SYNOD_CHECK(block.size != 0 && loaded->BlockAt(block.file, block.offset) == number);
    bytes += block.size;
  }
  SYNOD_CHECK(bytes == loaded->bytes());

  const std::atomic<bool> halted = false;
  for (const auto& [smid, machine] : loaded->manifest().machines) {
    CheckpointReader reader(disk, *loaded, machine, halted);
    for (const std::string& name : reader.Names()) {
      CheckPart(disk, reader, name, machine.parts.at(name), manifest, files);
    }
  }
  return true;
}

std::string Seed(std::uint64_t block_bytes, std::uint64_t file_bytes, std::string_view data) {
  const ApplyState apply_state{kMark, Term{3}, kBallot, {}, {{DirectoryId{1}, {2, 3}}}, 4, 5};
  const std::uint64_t blocks = (file_bytes + block_bytes - 1) / block_bytes;
  const CheckpointManifest::File file{file_bytes, std::vector<std::uint64_t>(blocks)};
  CheckpointManifest manifest{
      GroupId{1}, block_bytes, {ApplyState{}, apply_state}, {}, {file, file}};
  manifest.machines[Smid{1}] = {{5, 1}, false, true};
  manifest.machines[Smid{1}].parts = {
      {"empty", {}}, {"mixed", {{0, 1, 9}, {1, 4, 3}}}, {"whole", {{1, 0, file_bytes}}}};
  manifest.machines[Smid{2}] = {{6, 0}, true, false};
  return Text(Piece(EncodeManifest(manifest).view()), data);
}

std::string ChunkOf(const ldb::Rows& rows) {
  test::MemorySnapshot out;
  SYNOD_CHECK(ldb::WriteChunk(rows, 0, out).ok());
  return out.bytes;
}

Result<ldb::Rows> RowsOf(std::string_view chunk) {
  test::MemorySnapshot in;
  in.bytes = chunk;
  std::uint64_t offset = 0;
  return ldb::ReadChunk(in, offset);
}

bool CheckLevelDbChunk(std::string_view input) {
  const Result<ldb::Rows> rows = RowsOf(input);
  SYNOD_CHECK(!rows.ok() || RowsOf(ChunkOf(rows.value())).value() == rows.value());
  return rows.ok();
}

}  // namespace

std::vector<Parser> Parsers() {
  const std::string data = "abcdefghijklmnopqrstuvwxyz0123456789ABCD";
  return {{"checkpoint",
           CheckCheckpoint,
           {Seed(8, 20, data), Seed(8, 20, data.substr(10)), Seed(64 << 20, 99 << 20, data)}},
          {"rows", CheckLevelDbChunk, {ChunkOf({}), ChunkOf({{"", "a"}, {"key", ""}})}}};
}

}  // namespace synod::fuzz
