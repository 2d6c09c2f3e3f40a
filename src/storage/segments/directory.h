// The files of a log: its lock, its manifest, and the making, closing and freeing of its segments.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/file_system.h"
#include "storage/segments/format.h"
#include "storage/segments/manifest.h"
#include "storage/segments/manifest_files.h"

namespace synod::storage {

// An empty segment that the manifest lists, open for writing.
struct NewSegment {
  std::uint64_t sequence = 0;
  std::uint64_t size = 0;
  std::unique_ptr<File> file;
  std::uint64_t written = 0;  // A reused file has had its blocks written up to here.
};

// Not thread-safe. A change that fails has no effect on the manifest, unless in_doubt.
class Directory {
 public:
  // Locks `path`, founds a log with `salt` if there is none, checks that no open segment is missing
  // or short, and makes durable whatever an earlier process left unsynced.
  static Result<Directory> Open(FileSystem& files, std::string path, std::uint64_t salt);

  FileSystem& files() const { return files_; }
  const std::string& path() const { return path_; }
  const Manifest& manifest() const { return manifest_; }
  std::span<const Segment> SegmentsFrom(std::uint64_t sequence) const;  // The listed ones.
  std::string IndexPath() const;
  std::string SegmentPath(std::uint64_t sequence) const;

  // The disk may hold `manifest` or the one before it. CloseSegments settles that.
  bool in_doubt() const { return in_doubt_; }

  // Whether the segment was listed once, and is no longer.
  bool WasFreed(std::uint64_t sequence) const;

  // Checks that the directory is in its place, that no open segment is missing or short, and that
  // none is newer than the manifest. What a closed segment has lost shows when it is read.
  Status CheckSegments();

  Status CheckPresent() const;  // As CheckInPlace.

  // The first two of CheckSegments' checks, for a running log. It passes if a segment merely cannot
  // be opened, as when file descriptors have run out: the writer has its own.
  Status CheckPlace() const;

  // Stores the manifest again if one of its files is damaged.
  Status ScrubManifest();

  // What was wrong with a file of the manifest that has been stored again since, if anything.
  std::string TakeRepair() { return std::exchange(repaired_, {}); }
  Status SyncOpenSegments();

  // Adds a segment of `size` bytes, and closes the one that has ended at `ended`, if any.
  Result<NewSegment> AddSegment(std::uint64_t size, LogPosition ended);

  // Closes the open segments at `ends`, drops the other open ones and gives back the unused space.
  // `seal` is where the log's last write begins, if that is a seal.
  Status CloseSegments(const std::vector<LogPosition>& ends, bool clean,
                       std::optional<LogPosition> seal = {});

  // Drops `sequences`, which are in order. A few of their files that have `spare_size` or more are
  // kept for AddSegment.
  Status Free(const std::vector<std::uint64_t>& sequences, std::optional<std::uint64_t> spare_size);
  void DropSpares();

  void Unlock() { lock_.reset(); }

 private:
  Directory(FileSystem& files, std::string path)
      : files_(files), path_(std::move(path)), stored_(files, path_) {}

  Status Lock();
  Status LoadManifest(std::uint64_t salt);
  Status StoreManifest(Manifest manifest);
  Result<NewSegment> MakeSegment(std::uint64_t sequence, std::uint64_t size);
  Status KeepAsSpare(Segment segment, std::uint64_t size);
  std::string SparePath(std::uint64_t sequence) const;
  bool IsListed(std::uint64_t sequence) const;
  Status CheckOpenSegments() const;
  Result<bool> HoldsWrite(std::uint64_t sequence) const;
  Status GiveBackSpace();
  Result<std::vector<std::uint64_t>> UnlistedSegments() const;
  Result<std::uint64_t> SizeOnDisk(const Segment& segment) const;

  FileSystem& files_;
  std::string path_;
  ManifestFiles stored_;
  std::unique_ptr<File> lock_;
  std::uint64_t fingerprint_ = 0;
  std::string repaired_;
  Manifest manifest_;
  bool in_doubt_ = false;
  std::vector<Segment> spares_;  // Freed segments whose files are kept, as they were last listed.
};

}  // namespace synod::storage
