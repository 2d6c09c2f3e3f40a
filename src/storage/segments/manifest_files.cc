#include "storage/segments/manifest_files.h"

#include "base/check.h"
#include "base/coding.h"
#include "base/synced_read.h"
#include "base/text.h"
#include "storage/file_names.h"
#include "storage/segments/allocation.h"
#include "storage/segments/format.h"

namespace synod::storage {
namespace {

// The copy never shrinks, so it gives its size first.
std::string AsManifestCopy(std::string_view bytes) {
  return Text(RawBytes(static_cast<std::uint32_t>(bytes.size())), bytes);
}

}  // namespace

Result<std::string> ManifestFiles::ReadFile(std::string_view name) const {
  const std::string path = PathIn(directory_, name);
  SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(path, OpenMode::kRead));
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t size, file->Size());
  file->DropCache(0, size);
  return ReadSynced(files_, directory_, *file, path, 0, size);
}

Result<ManifestFiles::Found> ManifestFiles::Load() const {
  const Result<std::string> main = ReadFile(kManifestName);
  const Result<std::string> copy = ReadFile(kManifestCopyName);
  Result<Manifest> first =
      main.ok() ? DecodeManifest(main.value(), PathIn(directory_, kManifestName)) : main.status();
  if (first.ok()) {
    const bool in_both = copy.ok() && copy.value().starts_with(AsManifestCopy(main.value()));
    const bool damaged = !in_both && copy.ok() && first.value().clean;
    return Found{
        std::move(first).value(), in_both,
        damaged ? PathIn(directory_, kManifestCopyName) + " was damaged or out of date" : ""};
  }
  if (first.status().code() == StatusCode::kUnsupported) return first.status();
  if (copy.ok()) {
    Decoder in(copy.value());
    Result<Manifest> second =
        DecodeManifest(in.Take(in.Fixed<std::uint32_t>()), PathIn(directory_, kManifestCopyName));
    if (second.status().code() == StatusCode::kUnsupported) return second.status();
    if (second.ok()) {
      // Rare: the manifest is taken from its copy.
      return Found{std::move(second).value(), false, first.status().message()};
    }
  } else if (copy.status().code() != StatusCode::kNotFound &&
             copy.status().code() != StatusCode::kCorruption) {
    return copy.status();
  }
  if (first.status().code() == StatusCode::kNotFound) return Found{};
  return first.status();
}

Status ManifestFiles::Prepare(const Manifest& manifest) {
  const std::string bytes = EncodeManifest(manifest);
  SYNOD_ASSIGN_OR_RETURN(const auto copy,
                         files_.Open(PathIn(directory_, kManifestCopyName), OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(EnsureAllocated(*copy, RoundUpToBlocks(AsManifestCopy(bytes).size())));
  SYNOD_ASSIGN_OR_RETURN(const auto draft,
                         files_.Open(PathIn(directory_, kNewManifestName), OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(draft->WriteAt(0, bytes));
  SYNOD_RETURN_IF_ERROR(draft->Truncate(bytes.size()));
  return draft->Sync();
}

Status ManifestFiles::Commit(const Manifest& manifest) {
  // Writing part of a block reads the rest of it first, and that sector may be the bad one.
  std::string bytes = AsManifestCopy(EncodeManifest(manifest));
  bytes.resize(RoundUpToBlocks(bytes.size()));
  SYNOD_RETURN_IF_ERROR(
      files_.Rename(PathIn(directory_, kNewManifestName), PathIn(directory_, kManifestName)));
  SYNOD_RETURN_IF_ERROR(files_.SyncDirectory(directory_));
  SYNOD_ASSIGN_OR_RETURN(const auto copy,
                         files_.Open(PathIn(directory_, kManifestCopyName), OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(copy->WriteAt(0, bytes));
  SYNOD_RETURN_IF_ERROR(copy->Sync());

  // Freeing a segment takes a new manifest, so room for one is held before the disk fills.
  if (const auto next = files_.Open(PathIn(directory_, kNewManifestName), OpenMode::kWrite);
      next.ok()) {
    static_cast<void>(next.value()->Allocate(bytes.size()));
  }
  return Status::Ok();
}

}  // namespace synod::storage
