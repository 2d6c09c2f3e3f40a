// The files of a log: its lock, its manifest, and the making and closing of its segments.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "storage/format.h"
#include "storage/manifest.h"

namespace synod::storage {

// An empty segment that the manifest lists, open for writing.
struct NewSegment {
  std::uint64_t sequence = 0;
  std::uint64_t size = 0;
  std::unique_ptr<File> file;
};

// Not thread-safe. After a failure, the manifest must not be changed again.
class Directory {
 public:
  // Locks `path`, founds a log with `salt` if there is none, checks that no segment is missing or
  // short, and makes durable whatever an earlier process left unsynced.
  static Result<Directory> Open(FileSystem& files, std::string path, std::uint64_t salt);

  FileSystem& files() const { return files_; }
  const Manifest& manifest() const { return manifest_; }
  std::string IndexPath() const;
  std::string SegmentPath(std::uint64_t sequence) const;

  // Adds a segment of `size` bytes, and closes the one that has ended at `ended`, if any.
  Result<NewSegment> AddSegment(std::uint64_t size, LogPosition ended);

  // Closes the open segments at `ends`, drops the other open ones and gives back the unused space.
  Status CloseSegments(const std::vector<LogPosition>& ends, bool clean);

  void Unlock() { lock_.reset(); }

 private:
  Directory(FileSystem& files, std::string path) : files_(files), path_(std::move(path)) {}

  Status Lock();
  Status LoadManifest(std::uint64_t salt);
  Status StoreManifest();
  Status CheckSegments();
  Status SyncOpenSegments();
  Status GiveBackSpace();
  Result<std::vector<std::uint64_t>> UnlistedSegments() const;
  Result<std::uint64_t> SizeOnDisk(const Segment& segment) const;
  void CloseAt(LogPosition end);

  FileSystem& files_;
  std::string path_;
  std::unique_ptr<File> lock_;
  Manifest manifest_;
};

}  // namespace synod::storage
