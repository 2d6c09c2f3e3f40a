// A disk in memory whose power can be cut.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file_system.h"

namespace synod::test {

struct SimInode;

// Thread-safe, and the same calls with the same seed give the same results. Paths start at one
// root, with or without a leading slash. It must outlive every call on its files.
class SimFileSystem final : public FileSystem {
 public:
  // Those from kCreate on mutate. Opening a file to write is kCreate only if it is missing.
  enum class Operation : std::uint8_t {
    kOpen,
    kRead,
    kList,
    kFreeBytes,
    kCheckWritable,
    kCreate,
    kWrite,
    kAllocate,
    kTruncate,
    kSync,
    kCreateDirectories,
    kRename,
    kLink,
    kRemove,
    kSyncDirectory,
  };

  // Runs before each operation, which has no effect and fails if this does. It may call the file
  // system.
  using Hook = std::function<Status(Operation operation, const std::string& path)>;

  // What reads see of the pages that a failed sync has dropped.
  enum class DroppedPages : std::uint8_t {
    kStayCached,  // The new bytes, until a power cut or DropCache. Linux does this.
    kVanish,
  };

  static constexpr std::uint64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

  explicit SimFileSystem(std::uint64_t seed);
  ~SimFileSystem() override;

  Result<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override;
  Result<std::vector<std::string>> List(const std::string& directory) override;
  Status CreateDirectories(const std::string& path) override;
  Status Rename(const std::string& from, const std::string& to) override;
  Status Link(const std::string& from, const std::string& to) override;
  Status Remove(const std::string& path) override;
  Status SyncDirectory(const std::string& directory) override;
  Result<std::uint64_t> FreeBytes(const std::string& directory) override;
  Result<std::uint64_t> Fingerprint(const std::string& path) override;
  Status CheckWritable(const std::string& directory) override;

  // Keeps what was synced, and loses or keeps each unsynced 512-byte sector, file size and
  // directory change independently. Frees the locks and restores power. Open files stop working.
  void PowerCut();

  // Only frees the locks. What was unsynced stays, still unsynced.
  void ProcessCrash();

  // After this many more mutating operations, every operation fails with IoError until PowerCut.
  void CutPowerAfter(int operations);
  bool powered() const;

  void SetHook(Hook hook);

  // The next File::Sync of a path that ends in `suffix` fails with IoError. What it should have
  // synced never reaches the disk unless it is written again, though later syncs succeed.
  void DropNextSync(std::string suffix = "", DroppedPages pages = DroppedPages::kStayCached);

  // The next write to a path that ends in `suffix` stores a random prefix and fails with `code`.
  void ShortenNextWrite(std::string suffix, StatusCode code);

  // The block at `offset` fails every read, and every write that replaces only part of it.
  void MakeUnreadable(const std::string& path, std::uint64_t offset);

  // The disk loses the synced sector at `offset`, which shows only after a power cut or DropCache.
  void ZeroBehindCache(const std::string& path, std::uint64_t offset);

  // A write, Allocate or Truncate that would take UsedBytes beyond this fails with NoSpace. A write
  // first stores the sectors that fit. It may be set below UsedBytes.
  void SetCapacity(std::uint64_t bytes);

  // From now on only sectors that hold more than zeros take up space, whatever was allocated, and
  // a write needs room even where it replaces something.
  void ActLikeZfs();

  // From now on Allocate needs room for all that it asks for, even where the file has it already.
  void ActLikeXfs();

  // The space of the files that have a name, each counted once.
  std::uint64_t UsedBytes() const;

  // The successful calls of File::Sync, and all the mutating operations.
  std::uint64_t syncs() const;
  std::uint64_t mutations() const;

  // These three go behind the back of the code under test: no hook, no count, no need for power.
  // The file must exist, except for SetContents. What they leave is durable, name included.
  std::string Contents(const std::string& path) const;
  void SetContents(const std::string& path, std::string_view bytes);
  void WriteBack(const std::string& path);

  // Likewise. A missing directory has no names, and a missing file is not erased.
  std::vector<std::string> Names(const std::string& directory) const;
  bool Exists(const std::string& path) const;
  void Erase(const std::string& path);

  // Another disk with what this one shows now, all durable. A copy of the files gives them new
  // fingerprints, and an image of the disk keeps them.
  enum class CopyKind : std::uint8_t { kFiles, kImage };
  std::unique_ptr<SimFileSystem> Copy(CopyKind kind, std::uint64_t seed) const;

 private:
  class SimFile;
  using Lock = std::unique_lock<std::mutex>;

  // Takes the lock for an operation that may go ahead.
  Result<Lock> Begin(Operation operation, const std::string& path);
  std::shared_ptr<SimInode> Find(const std::string& path) const;
  Result<std::shared_ptr<SimInode>> FindDirectory(const std::string& path) const;
  std::uint64_t CountUsedBytes() const;
  std::uint64_t CountFreeBytes() const;

  mutable std::mutex mutex_;
  std::mt19937_64 random_;
  std::shared_ptr<SimInode> root_;
  Hook hook_;
  std::optional<std::pair<std::string, DroppedPages>> sync_to_drop_;
  std::optional<std::pair<std::string, StatusCode>> write_to_shorten_;
  std::uint64_t capacity_ = kUnlimited;
  bool like_zfs_ = false;
  bool like_xfs_ = false;
  int operations_left_ = -1;  // Negative for no limit.
  std::uint64_t boot_ = 0;
  std::uint64_t process_ = 0;
  std::uint64_t syncs_ = 0;
  std::uint64_t mutations_ = 0;
};

}  // namespace synod::test
