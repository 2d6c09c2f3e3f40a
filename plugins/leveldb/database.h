// The one LevelDB that holds all of a node's groups of one SMID. Its own keys start with a zero
// byte:
//
//   0 'v'                      the version of the data, in decimal: see LevelDbOptions
//   0 'b' number (8 bytes)     the marker of the last batch: the bytes of garbage (8), if any
//
// Each batch adds its marker and removes that of the batch before. LevelDB can lose batches without
// a word, and one lost from the middle leaves a second marker behind.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>

#include "damage.h"
#include "rows.h"
#include "synod/logger.h"
#include "synod/plugins/leveldb.h"
#include "synod/status.h"

namespace leveldb {
class Iterator;
}  // namespace leveldb

namespace synod::ldb {

class Disk;
class Handle;

inline constexpr std::string_view kAfterAllKeys = "\xff";
inline constexpr std::uint64_t kPieceBytes = std::uint64_t{32} << 20;

// Thread-safe. After a failed write it opens LevelDB anew, and until that succeeds every call
// fails. It must be owned by a shared_ptr.
//
// Damaged files are set aside, and an empty database takes their place. That happens at once if
// they cannot be opened in the first place. Otherwise they stay until BeginRestore shows that
// another node has the data: every block is checked when it is read, so the rest can still be used.
// From then on, calls with an `owner` fail with Corruption until that group's restore begins.
class Database : public std::enable_shared_from_this<Database> {
 public:
  // A range of keys as it was when the cursor was made. One thread at a time.
  class Cursor {
   public:
    Cursor(std::shared_ptr<Database> database, std::string first, std::string end, Owner owner);
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;
    ~Cursor();

    // Ends with the row that reaches `bytes`. Empty at the end. Fails after a reopening.
    Result<Rows> Next(std::size_t bytes);

   private:
    friend class Database;

    const std::shared_ptr<Database> database_;
    std::optional<std::string> first_;  // Until the first read.
    const std::string end_;
    const Owner owner_;
    bool ended_ = false;
  };

  // Touches no file. A null `disk` stands for the real one. `logger` may be null.
  explicit Database(LevelDbOptions options, std::shared_ptr<Disk> disk = nullptr,
                    std::shared_ptr<Logger> logger = nullptr);
  ~Database();

  const LevelDbOptions& options() const { return options_; }
  const std::string& path() const { return options_.directory; }
  Damage& damage() { return damage_; }
  const Damage& damage() const { return damage_; }

  // Creates it if its directory is missing or empty, and closes it to other users. Refuses one of a
  // later version.
  Status Open(Owner owner = {});

  // For good. It cuts a compaction short, and every later call fails.
  void Close();

  Result<std::optional<std::string>> Get(const std::string& key, Owner owner = {});
  Result<std::unique_ptr<Cursor>> Scan(std::string first, std::string end, Owner owner = {});

  // Atomic and not synced. Returns the batch's number. A batch that failed may have been stored.
  // The database's version rises to the highest among the changes.
  Result<std::uint64_t> Write(const Changes& changes, Owner owner = {});

  std::uint64_t last_batch();

  // Makes this batch and all before it survive a power cut.
  Status Sync(std::uint64_t batch, Owner owner = {});

  // A key up to `last` before which the tables hold about `bytes` from `first` on.
  Result<std::string> EndOfPiece(const std::string& first, const std::string& last,
                                 std::uint64_t bytes);

  // Frees the space of what has been removed from `first` to `last`. Reads go on meanwhile, and
  // writes until they have taken 5 MiB.
  Status CompactPiece(const std::string& first, const std::string& last);
  Status Compact(const std::string& first, const std::string& last);  // Piece by piece.

  // Of the rows that have been removed. The count outlasts restarts.
  std::uint64_t garbage_bytes();
  Status ForgetGarbage(std::uint64_t bytes);

  std::uint64_t TableBytes(const std::string& first, const std::string& last);
  std::uint64_t FreeBytes();  // On its disk.
  std::uint64_t written_bytes() const { return written_bytes_; }
  bool has_cursors();

  // Returns `status`, and remembers it if it is Corruption.
  Status NoteIfDamage(Status status, Owner finder);

  // The group is about to replace all its rows with a snapshot.
  Status BeginRestore(GroupId group);

 private:
  void Log(const std::string& message) const;
  std::uint64_t EstimateGarbage(const Changes& changes);

  // These need the exclusive lock.
  Status EnsureWritable(Owner owner);
  Status AwaitWritable(std::unique_lock<std::shared_mutex>& lock, Owner owner);
  void Shut();
  Status Reopen();
  Status CreateIfMissing();
  Status SetFilesAside(const Status& why);

  const LevelDbOptions options_;
  const std::shared_ptr<Disk> disk_;
  const std::shared_ptr<Logger> logger_;
  Damage damage_;

  std::atomic<std::uint64_t> written_bytes_ = 0;
  std::mutex compaction_mutex_;  // For the length of a piece. It comes before the next.

  std::shared_mutex mutex_;
  std::unique_ptr<Handle> handle_;  // Null while it cannot be opened.
  std::map<const Cursor*, std::unique_ptr<leveldb::Iterator>> iterators_;  // Of that opening.
  bool writable_ = false;
  bool ever_opened_ = false;
  bool closed_ = false;
  std::uint32_t version_ = 1;
  std::uint64_t garbage_bytes_ = 0;
  std::uint64_t last_batch_ = 0;
  std::uint64_t synced_batch_ = 0;
  Status open_failure_;
  std::chrono::steady_clock::time_point next_attempt_;
};

}  // namespace synod::ldb
