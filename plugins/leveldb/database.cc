#include "database.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <thread>

#include "disk.h"
#include "handle.h"
#include "set_aside.h"
#include "synod/internal/parse_number.h"

namespace synod::ldb {
namespace {

// Opening reads the whole write-ahead file, and every group retries on its own.
constexpr std::chrono::milliseconds kReopenPause{100};

constexpr std::chrono::milliseconds kWriterPause{2};

// Of the rows that one batch removes, about so many are looked up for their sizes.
constexpr std::size_t kGarbageSamples = 256;

std::string VersionKey() { return {'\0', 'v'}; }
std::string MarkerPrefix() { return {'\0', 'b'}; }
std::string MarkerKey(std::uint64_t batch) { return MarkerPrefix() + EncodeNumber(batch); }

leveldb::ReadOptions Verified(bool fill_cache) {
  leveldb::ReadOptions options;
  options.verify_checksums = true;
  options.fill_cache = fill_cache;
  return options;
}

// It is not Corruption, which would have the files set aside, and in the end removed.
Status NotOurs() {
  return {
      StatusCode::kForeignDirectory,
      "it holds files that are no state machine's database: give the database its own directory"};
}

Status LostBatches() {
  return {StatusCode::kCorruption,
          "it has lost its latest batches; a node without peers executes them again if restarted"};
}

bool HasLevelDbFiles(const std::string& path) {
  std::error_code error;
  for (std::filesystem::directory_iterator file(path, error), end; file != end;
       file.increment(error)) {
    const std::string name = file->path().filename();
    if (name == "LOCK" || name.starts_with("MANIFEST-") || name.ends_with(".ldb")) return true;
  }
  return static_cast<bool>(error);  // Opening will name the error.
}

Result<std::uint32_t> ReadVersion(leveldb::DB& db, std::uint32_t newest) {
  std::string version;
  const leveldb::Status found = db.Get(Verified(false), VersionKey(), &version);
  if (found.IsNotFound()) {
    const std::unique_ptr<leveldb::Iterator> row(db.NewIterator(Verified(false)));
    row->SeekToFirst();
    if (row->Valid() && !row->key().starts_with(MarkerPrefix())) return NotOurs();
    return {StatusCode::kCorruption, "it has no format version"};
  }
  if (!found.ok()) return FromLevelDb(found);
  const std::optional<std::uint32_t> number = ParseNumber<std::uint32_t>(version);
  if (number && *number <= newest) return *number;
  return {StatusCode::kUnsupported,
          "it has format version " + version.substr(0, 20) + ", which needs a newer program"};
}

// LevelDB's files are readable by all, so the directories must keep other users out. Like the
// library, it leaves a directory that another user owns or whose file system has no modes.
Status CloseToOthers(const std::string& path) {
  using std::filesystem::perms;
  constexpr perms kOthers = perms::group_all | perms::others_all;
  std::vector<std::filesystem::path> directories = ListSetAside(path);
  directories.emplace_back(path);
  for (const std::filesystem::path& directory : directories) {
    std::error_code error;
    const perms present = std::filesystem::status(directory, error).permissions();
    if (error || (present & kOthers) == perms::none) continue;
    std::filesystem::permissions(directory, present & ~kOthers, error);
    const bool impossible = error == std::errc::operation_not_permitted ||
                            error == std::errc::operation_not_supported ||
                            error == std::errc::function_not_supported;
    if (error && !impossible) {
      return {StatusCode::kIoError,
              "cannot make " + directory.string() + " private to its owner: " + error.message()};
    }
  }
  return Status::Ok();
}

struct Marker {
  std::uint64_t batch;
  std::uint64_t garbage_bytes;
};

Result<Marker> FindMarker(leveldb::DB& db) {
  const std::string prefix = MarkerPrefix();
  std::vector<Marker> markers;
  const std::unique_ptr<leveldb::Iterator> row(db.NewIterator(Verified(false)));
  for (row->Seek(prefix); row->Valid() && row->key().starts_with(prefix); row->Next()) {
    markers.push_back({DecodeNumber(row->key().ToString().substr(prefix.size())),
                       DecodeNumber(row->value().ToString())});
  }
  if (!row->status().ok()) return FromLevelDb(row->status());
  if (markers.size() == 1) return markers.front();
  if (markers.empty()) return Status(StatusCode::kCorruption, "it has no batch marker");
  return Status(StatusCode::kCorruption,
                "it has lost batch " + std::to_string(markers.front().batch + 1) +
                    " but kept later ones, so its positions vouch for data that is missing");
}

}  // namespace

Database::Cursor::Cursor(std::shared_ptr<Database> database, std::string first, std::string end,
                         Owner owner)
    : database_(std::move(database)),
      first_(std::move(first)),
      end_(std::move(end)),
      owner_(owner) {}

Database::Cursor::~Cursor() {
  const std::lock_guard lock(database_->mutex_);
  database_->iterators_.erase(this);
}

// The lock also keeps writers out. LevelDB would allow them, but ThreadSanitizer cannot see how an
// uninstrumented one orders its memtable, and would report a race in every program that scans.
Result<Rows> Database::Cursor::Next(std::size_t bytes) {
  const std::shared_lock lock(database_->mutex_);
  if (!database_->iterators_.contains(this)) {
    return Status(StatusCode::kIoError, "the database was reopened during a scan");
  }
  leveldb::Iterator& row = *database_->iterators_.at(this);
  Rows rows;
  // It moves on only when another row is wanted, since each step may pass many tombstones.
  for (std::size_t taken = 0; taken < bytes && !ended_;) {
    first_ ? row.Seek(*std::exchange(first_, std::nullopt)) : row.Next();
    ended_ = !row.Valid() || row.key().compare(end_) >= 0;
    if (ended_) break;
    rows.emplace_back(row.key().ToString(), row.value().ToString());
    taken += sizeof(Rows::value_type) + row.key().size() + row.value().size();
  }
  // The iterator skips a damaged block.
  if (!row.status().ok()) return database_->NoteIfDamage(FromLevelDb(row.status()), owner_);
  return rows;
}

Database::Database(LevelDbOptions options, std::shared_ptr<Disk> disk,
                   std::shared_ptr<Logger> logger)
    : options_(std::move(options)),
      disk_(disk ? std::move(disk) : std::make_shared<Disk>()),
      logger_(std::move(logger)) {}

Database::~Database() { Shut(); }

Status Database::Open(Owner owner) {
  const std::lock_guard lock(mutex_);
  return EnsureWritable(owner);
}

void Database::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  Shut();
}

Result<std::optional<std::string>> Database::Get(const std::string& key, Owner owner) {
  std::shared_lock lock(mutex_);
  while (!handle_) {
    lock.unlock();
    if (Status opened = Open(owner); !opened.ok()) return opened;
    lock.lock();
  }
  if (Status kept = damage_.CheckNotLost(owner); !kept.ok()) return kept;
  std::string value;
  const leveldb::Status status = handle_->db().Get(Verified(true), key, &value);
  if (status.IsNotFound()) return std::nullopt;
  if (!status.ok()) return NoteIfDamage(FromLevelDb(status), owner);
  return value;
}

Result<std::unique_ptr<Database::Cursor>> Database::Scan(std::string first, std::string end,
                                                         Owner owner) {
  auto cursor =
      std::make_unique<Cursor>(shared_from_this(), std::move(first), std::move(end), owner);
  const std::lock_guard lock(mutex_);
  if (Status opened = EnsureWritable(owner); !opened.ok()) return opened;
  iterators_[cursor.get()].reset(handle_->db().NewIterator(Verified(false)));
  return cursor;
}

// Damage that a compaction has met shows here, as the failure of the next write.
Result<std::uint64_t> Database::Write(const Changes& changes, Owner owner) {
  leveldb::WriteBatch batch;
  std::uint32_t version = 1;
  for (const auto& [key, change] : changes) {
    change.value ? batch.Put(key, *change.value) : batch.Delete(key);
    version = std::max(version, change.version);
  }
  const std::uint64_t removed_bytes = EstimateGarbage(changes);

  std::unique_lock lock(mutex_);
  if (Status opened = AwaitWritable(lock, owner); !opened.ok()) return opened;
  if (version > version_) batch.Put(VersionKey(), std::to_string(version));
  const std::uint64_t garbage = garbage_bytes_ + removed_bytes;
  batch.Delete(MarkerKey(last_batch_));
  batch.Put(MarkerKey(last_batch_ + 1), garbage == 0 ? "" : EncodeNumber(garbage));
  const Status written = handle_->Write(batch, changes.size() + 3);
  writable_ = written.ok();
  if (!written.ok()) return NoteIfDamage(written, owner);
  written_bytes_ += batch.ApproximateSize();
  version_ = std::max(version_, version);
  garbage_bytes_ = garbage;
  return ++last_batch_;
}

// LevelDB cannot tell a row's size without reading it. A row that cannot be read counts for
// nothing.
std::uint64_t Database::EstimateGarbage(const Changes& changes) {
  const std::size_t removals =
      std::ranges::count_if(changes, [](const auto& change) { return !change.second.value; });
  if (removals == 0) return 0;
  const std::size_t stride = 1 + removals / kGarbageSamples;
  const std::shared_lock lock(mutex_);
  if (!handle_) return 0;
  std::uint64_t bytes = 0;
  std::size_t seen = 0;
  std::string old;
  for (const auto& [key, change] : changes) {
    if (change.value || seen++ % stride != 0) continue;
    if (!handle_->db().Get(Verified(false), key, &old).ok()) continue;
    bytes += stride * (key.size() + old.size());
  }
  return bytes;
}

std::uint64_t Database::last_batch() {
  const std::shared_lock lock(mutex_);
  return last_batch_;
}

Status Database::Sync(std::uint64_t batch, Owner owner) {
  std::unique_lock lock(mutex_);
  if (batch <= synced_batch_) return damage_.CheckNotLost(owner);
  if (Status opened = AwaitWritable(lock, owner); !opened.ok()) return opened;
  Status synced = handle_->Sync();
  writable_ = synced.ok();
  if (synced.ok()) synced_batch_ = last_batch_;
  return NoteIfDamage(std::move(synced), owner);
}

Result<std::string> Database::EndOfPiece(const std::string& first, const std::string& last,
                                         std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (Status opened = EnsureWritable({}); !opened.ok()) return opened;
  return handle_->EndOfPiece(first, last, bytes);
}

Status Database::CompactPiece(const std::string& first, const std::string& last) {
  const std::lock_guard one_at_a_time(compaction_mutex_);
  std::unique_lock lock(mutex_);
  if (Status opened = EnsureWritable({}); !opened.ok()) return opened;
  Handle& handle = *handle_;
  handle.BeginCompaction();
  lock.unlock();
  handle.RunCompaction(first, last);
  // LevelDB tells of a failed compaction only by failing a write.
  Status written = Write({}).status();
  // Its tables fill the disk until the next opening, and a full node takes no further writes.
  if (written.code() == StatusCode::kNoSpace) static_cast<void>(Open());
  return written;
}

Status Database::Compact(const std::string& first, const std::string& last) {
  for (std::string next = first;;) {
    Result<std::string> end = EndOfPiece(next, last, kPieceBytes);
    Status compacted = end.ok() ? CompactPiece(next, end.value()) : end.status();
    if (!compacted.ok() || end.value() == last) return compacted;
    next = std::move(end).value();
  }
}

std::uint64_t Database::garbage_bytes() {
  const std::shared_lock lock(mutex_);
  return garbage_bytes_;
}

Status Database::ForgetGarbage(std::uint64_t bytes) {
  std::unique_lock lock(mutex_);
  garbage_bytes_ -= std::min(garbage_bytes_, bytes);
  lock.unlock();
  return Write({}).status();
}

std::uint64_t Database::TableBytes(const std::string& first, const std::string& last) {
  const std::shared_lock lock(mutex_);
  return handle_ ? handle_->TableBytes(first, last) : 0;
}

std::uint64_t Database::FreeBytes() { return disk_->FreeBytes(path()); }

bool Database::has_cursors() {
  const std::shared_lock lock(mutex_);
  return !iterators_.empty();
}

Status Database::NoteIfDamage(Status status, Owner finder) {
  if (status.code() == StatusCode::kCorruption && damage_.Note(status, finder)) {
    Log(path() + " is damaged, and stays in place until another member has sent a snapshot: " +
        status.message());
  }
  return status;
}

Status Database::BeginRestore(GroupId group) {
  const std::lock_guard lock(mutex_);
  if (const Status found = damage_.found(); !found.ok() && !closed_) {
    if (Status moved = SetFilesAside(found); !moved.ok()) return moved;
    damage_.OnSetAside();
  }
  damage_.OnRestore(group);
  return Status::Ok();
}

// After a failure LevelDB either refuses writes for good, or takes them and loses them.
Status Database::EnsureWritable(Owner owner) {
  if (Status kept = damage_.CheckNotLost(owner); !kept.ok()) return kept;
  if (writable_) return Status::Ok();
  if (closed_) return {StatusCode::kStopped, path() + " is closed"};
  if (std::chrono::steady_clock::now() < next_attempt_) return NoteIfDamage(open_failure_, owner);
  Status opened = Reopen();
  if (opened.code() == StatusCode::kCorruption && !ever_opened_) {
    // No group has read anything yet, so each will simply find that it has no position.
    const Status moved = SetFilesAside(opened);
    opened =
        moved.ok() ? Reopen() : Status(moved.code(), opened.message() + "; " + moved.message());
  }
  writable_ = opened.ok();
  if (opened.ok()) return Status::Ok();
  Shut();
  next_attempt_ = std::chrono::steady_clock::now() + kReopenPause;
  open_failure_ = {opened.code(), "cannot open " + path() + ": " + opened.message()};
  return NoteIfDamage(open_failure_, owner);
}

// What ends the wait happens inside LevelDB, which has no way to signal it.
Status Database::AwaitWritable(std::unique_lock<std::shared_mutex>& lock, Owner owner) {
  for (;; lock.lock()) {
    if (Status opened = EnsureWritable(owner); !opened.ok() || handle_->MayWrite()) return opened;
    lock.unlock();
    std::this_thread::sleep_for(kWriterPause);
  }
}

void Database::Shut() {
  writable_ = false;
  iterators_.clear();
  handle_.reset();
}

Status Database::Reopen() {
  Shut();
  if (Status created = CreateIfMissing(); !created.ok()) return created;
  if (!HasLevelDbFiles(path())) return NotOurs();
  if (Status closed = CloseToOthers(path()); !closed.ok()) return closed;
  if (!disk_->env().FileExists(path() + "/CURRENT")) {
    return {StatusCode::kCorruption, "its file CURRENT is missing"};
  }
  const std::string parent = path() + "/..";
  if (Status synced = FromLevelDb(disk_->SyncDirectory(parent)); !synced.ok()) return synced;

  handle_ = std::make_unique<Handle>(*disk_, path());
  if (Status opened = handle_->Open(/*create=*/false); !opened.ok()) return opened;
  const Result<std::uint32_t> version = ReadVersion(handle_->db(), options_.version);
  if (!version.ok()) return version.status();
  version_ = version.value();
  const Result<Marker> last = FindMarker(handle_->db());
  if (!last.ok()) return last.status();
  if (last.value().batch < last_batch_) return LostBatches();
  ever_opened_ = true;
  garbage_bytes_ = last.value().garbage_bytes;
  // Opening has copied them all into synced tables.
  last_batch_ = synced_batch_ = last.value().batch;
  return Status::Ok();
}

// It is built under another name, so that whatever is found at path() was once complete.
Status Database::CreateIfMissing() {
  std::error_code error;
  const bool empty = std::filesystem::is_empty(path(), error);
  if (error && error != std::errc::no_such_file_or_directory) {
    return {StatusCode::kIoError, error.message()};
  }
  if (!error && !empty) return Status::Ok();
  // The node's directory may have been emptied, and no start takes one that has only a database.
  if (last_batch_ != 0) return LostBatches();

  const std::string draft = path() + ".new";
  std::filesystem::remove_all(draft, error);
  if (error) return {StatusCode::kIoError, draft + ": " + error.message()};
  {
    Handle handle(*disk_, draft);
    if (Status opened = handle.Open(/*create=*/true); !opened.ok()) return opened;
    leveldb::WriteBatch batch;
    batch.Put(VersionKey(), "1");
    batch.Put(MarkerKey(0), "");
    if (Status written = handle.Write(batch, 2); !written.ok()) return written;
    if (Status synced = handle.Sync(); !synced.ok()) return synced;
  }
  return FromLevelDb(disk_->env().RenameFile(draft, path()));
}

Status Database::SetFilesAside(const Status& why) {
  Shut();
  if (std::error_code error; std::filesystem::exists(path(), error) || error) {
    const Result<std::filesystem::path> aside = SetAside(path());
    if (!aside.ok()) return aside.status();
    Log("moved the damaged " + path() + " to " + aside.value().string() +
        ", and will rebuild its keys from the log or from other members: " + why.message());
  }
  last_batch_ = synced_batch_ = 0;
  next_attempt_ = {};
  return Status::Ok();
}

void Database::Log(const std::string& message) const {
  if (logger_) logger_->Log(LogLevel::kError, message);
}

}  // namespace synod::ldb
