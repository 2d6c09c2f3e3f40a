#include "recovery.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "synod/internal/parse_number.h"
#include "write_ahead.h"

namespace synod::ldb {
namespace {

constexpr std::string_view kManifestPrefix = "MANIFEST-";

leveldb::Status DamagedAt(const std::string& path, std::size_t offset) {
  return leveldb::Status::Corruption(
      path, "the record at byte " + std::to_string(offset) + " was synced, and is damaged");
}

}  // namespace

// The last record of a manifest, or the change to CURRENT, may not have been synced. So whatever
// any record of any manifest names stays.
void Recovery::RemoveLeftovers() {
  std::optional<Manifest> current;
  if (!env_.GetChildren(directory_, &names_).ok() || !ReadCurrentManifest(current).ok()) return;
  if (!current || !HasFilesOf(*current)) return;
  std::set<std::uint64_t> named = std::move(current->ever_named);
  for (const auto& [number, path] : Files(kManifestPrefix, "")) {
    std::string file;
    if (!leveldb::ReadFileToString(&env_, path, &file).ok()) return;
    std::optional<Manifest> manifest = Manifest::Parse(file);
    if (!manifest) return;
    named.merge(manifest->ever_named);
  }
  for (const auto& [number, path] : Files("", ".ldb")) {
    if (!named.contains(number)) env_.RemoveFile(path);
  }
  for (const auto& [number, path] : Files("", ".log")) {
    if (!named.contains(number) && IsEmpty(path)) env_.RemoveFile(path);
  }
}

leveldb::Status Recovery::UsableBytes(const std::string& path, std::uint64_t& bytes) {
  bytes = UINT64_MAX;
  if (leveldb::Status listed = env_.GetChildren(directory_, &names_); !listed.ok()) return listed;
  const std::string name = std::filesystem::path(path).filename();
  if (name.starts_with(kManifestPrefix)) return UsableBytesOfManifest(path, bytes);
  if (name.ends_with(".log")) return UsableBytesOfWriteAheadFile(path, bytes);
  return leveldb::Status::OK();
}

Recovery::NumberedFiles Recovery::Files(std::string_view prefix, std::string_view suffix) const {
  NumberedFiles files;
  for (const std::string_view name : names_) {
    if (!name.starts_with(prefix) || !name.ends_with(suffix)) continue;
    const auto number = ParseNumber<std::uint64_t>(
        name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()));
    if (number) files[*number] = std::filesystem::path(directory_) / name;
  }
  return files;
}

leveldb::Status Recovery::ReadCurrentManifest(std::optional<Manifest>& manifest) {
  std::string name;
  std::string file;
  leveldb::Status read = leveldb::ReadFileToString(&env_, directory_ + "/CURRENT", &name);
  name = name.substr(0, name.find('\n'));
  if (read.ok()) read = leveldb::ReadFileToString(&env_, directory_ + '/' + name, &file);
  if (read.ok()) manifest = Manifest::Parse(file);
  return read;
}

// A record only moves data from some files to others, and those are removed once it is synced. So
// while they are there, the manifest can do without it.
leveldb::Status Recovery::UsableBytesOfManifest(const std::string& path, std::uint64_t& bytes) {
  std::string file;
  if (leveldb::Status read = leveldb::ReadFileToString(&env_, path, &file); !read.ok()) return read;
  const std::optional<Manifest> manifest = Manifest::Parse(file);
  if (!manifest || manifest->sound_bytes == file.size()) return leveldb::Status::OK();
  bytes = manifest->sound_bytes;
  return HasFilesOf(*manifest) ? leveldb::Status::OK() : DamagedAt(path, bytes);
}

// DurableEnv syncs a file before it writes to the next. So no batch comes after a tear.
leveldb::Status Recovery::UsableBytesOfWriteAheadFile(const std::string& path,
                                                      std::uint64_t& bytes) {
  std::string file;
  if (leveldb::Status read = leveldb::ReadFileToString(&env_, path, &file); !read.ok()) return read;
  std::optional<Manifest> manifest;
  if (leveldb::Status read = ReadCurrentManifest(manifest); !read.ok()) return read;
  const WriteAheadEnd end = WriteAheadEnd::Of(file, manifest ? manifest->stored_sequence : 0);
  bytes = end.offset;
  if (end.cause == WriteAheadEnd::Cause::kNoMoreBytes) return leveldb::Status::OK();
  const NumberedFiles files = Files("", ".log");
  const auto own = ParseNumber<std::uint64_t>(std::filesystem::path(path).stem().string());
  const bool followed = std::any_of(files.upper_bound(own.value_or(0)), files.end(),
                                    [&](const auto& later) { return !IsEmpty(later.second); });
  const bool synced = followed || end.cause == WriteAheadEnd::Cause::kBadSyncedBytes;
  return synced ? DamagedAt(path, bytes) : leveldb::Status::OK();
}

bool Recovery::HasFilesOf(const Manifest& manifest) const {
  const NumberedFiles tables = Files("", ".ldb");
  return Files("", ".log").contains(manifest.write_ahead_file) &&
         std::ranges::all_of(manifest.tables, [&](auto table) { return tables.contains(table); });
}

bool Recovery::IsEmpty(const std::string& path) {
  std::uint64_t bytes = 0;
  return env_.GetFileSize(path, &bytes).ok() && bytes == 0;
}

}  // namespace synod::ldb
