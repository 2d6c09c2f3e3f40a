#include "kv/database.h"

#include <leveldb/db.h>
#include <leveldb/filter_policy.h>
#include <leveldb/write_batch.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <mutex>
#include <system_error>

#include "kv/disk.h"
#include "kv/set_aside.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;
using synod::StatusCode;

// Opening reads the whole write-ahead file, and every group retries on its own.
constexpr std::chrono::milliseconds kReopenPause{100};

std::string VersionKey() { return {'\0', 'v'}; }
std::string VersionOf(Format format) { return {static_cast<char>(format)}; }
std::string MarkerPrefix() { return {'\0', 'b'}; }
std::string MarkerKey(std::uint64_t batch) { return MarkerPrefix() + EncodeNumber(batch); }

Status FromLevelDb(const leveldb::Status& status) {
  if (status.ok()) return Status::Ok();
  const std::string text = "LevelDB: " + status.ToString();
  if (status.IsCorruption()) return {StatusCode::kCorruption, text};
  const bool full = text.ends_with(std::generic_category().message(ENOSPC));
  return {full ? StatusCode::kNoSpace : StatusCode::kIoError, text};
}

leveldb::ReadOptions Verified(bool fill_cache) {
  leveldb::ReadOptions options;
  options.verify_checksums = true;
  options.fill_cache = fill_cache;
  return options;
}

leveldb::WriteOptions Synced() {
  leveldb::WriteOptions options;
  options.sync = true;
  return options;
}

Result<Format> ReadFormat(leveldb::DB& db) {
  std::string version;
  const leveldb::Status found = db.Get(Verified(false), VersionKey(), &version);
  if (found.IsNotFound()) {
    return {StatusCode::kCorruption, "it has no format version, so it is damaged or not ours"};
  }
  if (!found.ok()) return FromLevelDb(found);
  for (const Format known : {Format::kValues, Format::kDeadlines, Format::kWatches}) {
    if (version == VersionOf(known)) return known;
  }
  return {StatusCode::kUnsupported,
          "it has format version " + version.substr(0, 20) + ", which needs a newer synod-kv"};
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

Result<std::uint64_t> FindLastBatch(leveldb::DB& db) {
  const std::string prefix = MarkerPrefix();
  std::vector<std::uint64_t> markers;
  const std::unique_ptr<leveldb::Iterator> row(db.NewIterator(Verified(false)));
  for (row->Seek(prefix); row->Valid() && row->key().starts_with(prefix); row->Next()) {
    markers.push_back(DecodeNumber(row->key().ToString().substr(prefix.size())));
  }
  if (!row->status().ok()) return FromLevelDb(row->status());
  if (markers.size() == 1) return markers.front();
  if (markers.empty()) return Status(StatusCode::kCorruption, "it has no batch marker");
  return Status(StatusCode::kCorruption,
                "it has lost batch " + std::to_string(markers.front() + 1) +
                    " but kept later ones, so its positions vouch for data that is missing");
}

}  // namespace

// One opening. Its members end in reverse order, each before those that it uses.
struct Database::Handle {
  Handle(Disk& disk, const std::string& directory) : path(directory), env(disk, directory) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { const std::lock_guard wait(compacting); }

  Status Open(bool create) {
    leveldb::Options options;
    options.env = &env;
    options.create_if_missing = create;  // With CURRENT missing, it would delete the tables.
    options.paranoid_checks = true;
    options.filter_policy = filter.get();
    options.write_buffer_size = std::size_t{8} << 20;
    options.max_file_size = std::size_t{16} << 20;
    options.max_open_files = 74;  // The least that LevelDB takes: 64 tables.
    leveldb::DB* opened = nullptr;
    const leveldb::Status status = leveldb::DB::Open(options, path, &opened);
    db.reset(opened);
    return FromLevelDb(status.ok() ? env.failure() : status);
  }

  const std::string path;
  DurableEnv env;
  const std::unique_ptr<const leveldb::FilterPolicy> filter{leveldb::NewBloomFilterPolicy(10)};
  std::unique_ptr<leveldb::DB> db;
  std::map<const Cursor*, std::unique_ptr<leveldb::Iterator>> iterators;
  std::mutex compacting;  // Keeps `db` alive for Compact, which must not hold the database's lock.
};

Database::Cursor::Cursor(std::shared_ptr<Database> database, std::string first, std::string end,
                         Owner owner)
    : database_(std::move(database)),
      first_(std::move(first)),
      end_(std::move(end)),
      owner_(owner) {}

Database::Cursor::~Cursor() {
  const std::lock_guard lock(database_->mutex_);
  if (database_->handle_) database_->handle_->iterators.erase(this);
}

Result<Rows> Database::Cursor::Next(std::size_t bytes) {
  const std::shared_lock lock(database_->mutex_);
  const Handle* handle = database_->handle_.get();
  if (handle == nullptr || !handle->iterators.contains(this)) {
    return Status(StatusCode::kIoError, "the database was reopened during a scan");
  }
  leveldb::Iterator& row = *handle->iterators.at(this);
  if (first_) row.Seek(*first_);
  first_.reset();
  Rows rows;
  for (std::size_t taken = 0; taken < bytes && row.Valid() && row.key().compare(end_) < 0;) {
    rows.emplace_back(row.key().ToString(), row.value().ToString());
    taken += sizeof(Rows::value_type) + row.key().size() + row.value().size();
    row.Next();
  }
  // The iterator skips a damaged block.
  if (!row.status().ok()) return database_->NoteIfDamage(FromLevelDb(row.status()), owner_);
  return rows;
}

Database::Database(std::string path, std::shared_ptr<Disk> disk,
                   std::shared_ptr<synod::Logger> logger)
    : path_(std::move(path)),
      disk_(disk ? std::move(disk) : std::make_shared<Disk>()),
      logger_(std::move(logger)) {}

Database::~Database() = default;

Status Database::Open(Owner owner) {
  const std::lock_guard lock(mutex_);
  return EnsureWritable(owner);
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
  const leveldb::Status status = handle_->db->Get(Verified(true), key, &value);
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
  handle_->iterators[cursor.get()].reset(handle_->db->NewIterator(Verified(false)));
  return cursor;
}

// Damage that a compaction has met shows here, as the failure of the next write.
Result<std::uint64_t> Database::Write(const Changes& changes, Owner owner, Format needed) {
  leveldb::WriteBatch batch;
  for (const auto& [key, value] : changes) value ? batch.Put(key, *value) : batch.Delete(key);

  const std::lock_guard lock(mutex_);
  if (Status opened = EnsureWritable(owner); !opened.ok()) return opened;
  if (needed > format_) batch.Put(VersionKey(), VersionOf(needed));
  batch.Delete(MarkerKey(last_batch_));
  batch.Put(MarkerKey(last_batch_ + 1), "");
  const leveldb::Status written = handle_->db->Write({}, &batch);
  writable_ = written.ok();
  if (!written.ok()) return NoteIfDamage(FromLevelDb(written), owner);
  format_ = std::max(format_, needed);
  return ++last_batch_;
}

std::uint64_t Database::last_batch() {
  const std::shared_lock lock(mutex_);
  return last_batch_;
}

Status Database::Sync(std::uint64_t batch, Owner owner) {
  const std::lock_guard lock(mutex_);
  if (batch <= synced_batch_) return damage_.CheckNotLost(owner);
  if (Status opened = EnsureWritable(owner); !opened.ok()) return opened;
  leveldb::WriteBatch nothing;
  const leveldb::Status synced = handle_->db->Write(Synced(), &nothing);
  writable_ = synced.ok();
  if (synced.ok()) synced_batch_ = last_batch_;
  return NoteIfDamage(FromLevelDb(synced), owner);
}

void Database::Compact(const std::string& first, const std::string& last) {
  std::shared_lock lock(mutex_);
  if (!writable_) return;
  Handle& handle = *handle_;
  const std::lock_guard compacting(handle.compacting);
  lock.unlock();
  const leveldb::Slice from(first);
  const leveldb::Slice to(last);
  handle.db->CompactRange(&from, &to);
}

Status Database::NoteIfDamage(Status status, Owner finder) {
  if (status.code() == StatusCode::kCorruption && damage_.Note(status, finder)) {
    Log(path_ + " is damaged, and stays in place until another member has sent a snapshot: " +
        status.message());
  }
  return status;
}

Status Database::BeginRestore(synod::GroupId group) {
  const std::lock_guard lock(mutex_);
  if (const Status found = damage_.found(); !found.ok()) {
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
  handle_.reset();
  next_attempt_ = std::chrono::steady_clock::now() + kReopenPause;
  open_failure_ = {opened.code(), "cannot open " + path_ + ": " + opened.message()};
  return NoteIfDamage(open_failure_, owner);
}

Status Database::Reopen() {
  handle_.reset();
  if (Status created = CreateIfMissing(); !created.ok()) return created;
  if (Status closed = CloseToOthers(path_); !closed.ok()) return closed;
  if (!disk_->FileExists(path_ + "/CURRENT")) {
    return {StatusCode::kCorruption, "its file CURRENT is missing"};
  }
  const std::string parent = path_ + "/..";
  if (Status synced = FromLevelDb(disk_->SyncDirectory(parent)); !synced.ok()) return synced;

  handle_ = std::make_unique<Handle>(*disk_, path_);
  if (Status opened = handle_->Open(/*create=*/false); !opened.ok()) return opened;
  const Result<Format> format = ReadFormat(*handle_->db);
  if (!format.ok()) return format.status();
  format_ = format.value();
  const Result<std::uint64_t> last = FindLastBatch(*handle_->db);
  if (!last.ok()) return last.status();
  if (last.value() < last_batch_) {
    return {
        StatusCode::kCorruption,
        "it has lost its latest batches; a node without peers executes them again if restarted"};
  }
  ever_opened_ = true;
  last_batch_ = synced_batch_ = last.value();  // Opening has copied them all into synced tables.
  return Status::Ok();
}

// It is built under another name, so that whatever is found at path_ was once complete.
Status Database::CreateIfMissing() {
  std::error_code error;
  const bool empty = std::filesystem::is_empty(path_, error);
  if (error && error != std::errc::no_such_file_or_directory) {
    return {StatusCode::kIoError, error.message()};
  }
  if (!error && !empty) return Status::Ok();

  const std::string draft = path_ + ".new";
  std::filesystem::remove_all(draft, error);
  if (error) return {StatusCode::kIoError, draft + ": " + error.message()};
  {
    Handle handle(*disk_, draft);
    if (Status opened = handle.Open(/*create=*/true); !opened.ok()) return opened;
    leveldb::WriteBatch batch;
    batch.Put(VersionKey(), VersionOf(Format::kValues));
    batch.Put(MarkerKey(0), "");
    const leveldb::Status written = handle.db->Write(Synced(), &batch);
    if (!written.ok()) return FromLevelDb(written);
  }
  return FromLevelDb(disk_->RenameFile(draft, path_));
}

Status Database::SetFilesAside(const Status& why) {
  handle_.reset();
  writable_ = false;
  const Result<std::filesystem::path> aside = SetAside(path_);
  if (!aside.ok()) return aside.status();
  Log("moved the damaged " + path_ + " to " + aside.value().string() +
      ", and will rebuild its keys from the log or from other members: " + why.message());
  last_batch_ = synced_batch_ = 0;
  next_attempt_ = {};
  return Status::Ok();
}

void Database::Log(const std::string& message) const {
  if (logger_) logger_->Log(synod::LogLevel::kError, message);
}

std::string EncodeNumber(std::uint64_t number) {
  std::string bytes;
  for (std::size_t i = kNumberBytes; i-- > 0;) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

std::uint64_t DecodeNumber(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

std::string EncodePosition(synod::Position position) {
  return EncodeNumber(position.instance) + EncodeNumber(position.index);
}

}  // namespace kv
