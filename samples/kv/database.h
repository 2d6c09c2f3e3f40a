// The one LevelDB that holds all of a node's groups. Its own keys start with a zero byte:
//
//   0 'v'                      the format version: see Format
//   0 'b' number (8 bytes)     the marker of the last batch
//
// Each batch adds its marker and removes that of the batch before. LevelDB can lose batches without
// a word, and one lost from the middle leaves a second marker behind.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kv/damage.h"
#include "synod/logger.h"
#include "synod/status.h"

namespace kv {

class Disk;

// The least that a release must know to use the database. It never falls.
enum class Format : char {
  kValues = '1',
  kDeadlines = '2',  // And tags.
  kWatches = '3',
};

using Changes = std::map<std::string, std::optional<std::string>>;  // No value removes the key.
using Rows = std::vector<std::pair<std::string, std::string>>;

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
    synod::Result<Rows> Next(std::size_t bytes);

   private:
    friend class Database;

    const std::shared_ptr<Database> database_;
    std::optional<std::string> first_;  // Until the first read.
    const std::string end_;
    const Owner owner_;
  };

  // Touches no file. A null `disk` stands for the real one. `logger` may be null.
  explicit Database(std::string path, std::shared_ptr<Disk> disk = nullptr,
                    std::shared_ptr<synod::Logger> logger = nullptr);
  ~Database();

  const std::string& path() const { return path_; }
  Damage& damage() { return damage_; }
  const Damage& damage() const { return damage_; }

  // Creates it if `path` is missing or empty, and closes it to other users. Refuses one of a later
  // format.
  synod::Status Open(Owner owner = {});

  synod::Result<std::optional<std::string>> Get(const std::string& key, Owner owner = {});
  synod::Result<std::unique_ptr<Cursor>> Scan(std::string first, std::string end, Owner owner = {});

  // Atomic and not synced. Returns the batch's number. A batch that failed may have been stored.
  synod::Result<std::uint64_t> Write(const Changes& changes, Owner owner = {},
                                     Format needed = Format::kValues);

  std::uint64_t last_batch();

  // Makes this batch and all before it survive a power cut.
  synod::Status Sync(std::uint64_t batch, Owner owner = {});

  // Frees the space of what has been removed from `first` to `last`. It may take long, and other
  // calls go on meanwhile. A failure shows in the next write.
  void Compact(const std::string& first, const std::string& last);

  // Returns `status`, and remembers it if it is Corruption.
  synod::Status NoteIfDamage(synod::Status status, Owner finder);

  // The group is about to replace all its rows with a snapshot.
  synod::Status BeginRestore(synod::GroupId group);

 private:
  struct Handle;

  void Log(const std::string& message) const;

  // These need the exclusive lock.
  synod::Status EnsureWritable(Owner owner);
  synod::Status Reopen();
  synod::Status CreateIfMissing();
  synod::Status SetFilesAside(const synod::Status& why);

  const std::string path_;
  const std::shared_ptr<Disk> disk_;
  const std::shared_ptr<synod::Logger> logger_;
  Damage damage_;

  std::shared_mutex mutex_;
  std::unique_ptr<Handle> handle_;  // Null while it cannot be opened.
  bool writable_ = false;
  bool ever_opened_ = false;
  Format format_ = Format::kValues;
  std::uint64_t last_batch_ = 0;
  std::uint64_t synced_batch_ = 0;
  synod::Status open_failure_;
  std::chrono::steady_clock::time_point next_attempt_;
};

// Numbers in keys and values are 8 bytes, big-endian, so that they sort.
inline constexpr std::size_t kNumberBytes = 8;
std::string EncodeNumber(std::uint64_t number);
std::uint64_t DecodeNumber(std::string_view bytes);
std::string EncodePosition(synod::Position position);  // Two numbers.

}  // namespace kv
