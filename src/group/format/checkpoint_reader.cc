#include "group/format/checkpoint_reader.h"

#include <algorithm>
#include <limits>

#include "base/check.h"
#include "base/text.h"

namespace synod {
namespace {

constexpr std::uint64_t kTrustedExtentBytes = std::uint64_t{8} << 20;

}  // namespace

std::vector<std::string> CheckpointReader::Names() const {
  std::vector<std::string> names;
  names.reserve(machine_.parts.size());
  for (const auto& [name, extents] : machine_.parts) names.push_back(name);
  return names;
}

Result<std::string> CheckpointReader::ReadAll(std::string_view name) {
  return Read(name, 0, std::numeric_limits<std::size_t>::max());
}

Result<std::string> CheckpointReader::Read(std::string_view name, std::uint64_t offset,
                                           std::size_t size) {
  const auto part = machine_.parts.find(name);
  if (part == machine_.parts.end()) {
    return Error(StatusCode::kNotFound, "the snapshot has no part \"", name, "\"");
  }
  std::string bytes;
  for (const CheckpointManifest::Extent& extent : part->second) {
    if (bytes.size() == size) break;
    const std::uint64_t skipped = std::min(offset, extent.size);
    offset -= skipped;
    const std::uint64_t wanted = std::min(extent.size - skipped, size - bytes.size());
    SYNOD_RETURN_IF_ERROR(AppendExtent({extent.file, extent.offset + skipped, wanted}, bytes));
  }
  return bytes;
}

Status CheckpointReader::SaveAs(std::string_view name, const std::string& path) {
  SYNOD_RETURN_IF_ERROR(Read(name, 0, 0).status());
  // The old file may be linked into a checkpoint, so it must not be overwritten. Opening it first
  // refuses a directory.
  SYNOD_RETURN_IF_ERROR(files_.Open(path, OpenMode::kWrite).status());
  SYNOD_RETURN_IF_ERROR(files_.Remove(path));
  SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kWrite));
  for (std::uint64_t offset = 0;;) {
    SYNOD_ASSIGN_OR_RETURN(const std::string bytes,
                           Read(name, offset, checkpoint_.manifest().block_bytes));
    if (bytes.empty()) return file->Sync();
    SYNOD_RETURN_IF_ERROR(file->WriteAt(offset, bytes));
    offset += bytes.size();
    if (offset % kCheckpointSyncBytes == 0) SYNOD_RETURN_IF_ERROR(file->Sync());
  }
}

Status CheckpointReader::AppendExtent(CheckpointManifest::Extent extent, std::string& out) {
  // Before much memory is taken on the manifest's word, the file must prove to be that long.
  if (extent.size > kTrustedExtentBytes) {
    SYNOD_RETURN_IF_ERROR(Load(checkpoint_.BlockAt(extent.file, extent.offset + extent.size - 1)));
  }
  out.reserve(out.size() + extent.size);
  while (extent.size > 0) {
    SYNOD_RETURN_IF_ERROR(Load(checkpoint_.BlockAt(extent.file, extent.offset)));
    const std::string_view piece =
        block_.view().substr(extent.offset % checkpoint_.manifest().block_bytes, extent.size);
    out += piece;
    extent.offset += piece.size();
    extent.size -= piece.size();
  }
  return Status::Ok();
}

Status CheckpointReader::Load(std::uint64_t block) {
  if (loaded_ == block) return Status::Ok();
  Result<Value> value = halted_ ? Status(StatusCode::kStopped, "the node has stopped")
                                : checkpoint_.ReadBlock(files_, block);
  if (!value.ok()) {
    failed_block_ = block;
    return failure_ = value.status();
  }
  block_ = std::move(value).value();
  loaded_ = block;
  return Status::Ok();
}

}  // namespace synod
