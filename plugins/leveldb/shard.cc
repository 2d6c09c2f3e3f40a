#include "shard.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace synod::ldb {
namespace {

constexpr std::size_t kGroupPrefixBytes = 1 + kNumberBytes;

Status ListRows(Database::Cursor& cursor, DigestWriter& out) {
  while (true) {
    const Result<Rows> rows = cursor.Next(kBatchBytes);
    if (!rows.ok() || rows.value().empty()) return rows.status();
    for (const auto& [key, value] : rows.value()) {
      Status added = out.Add(std::string_view(key).substr(kGroupPrefixBytes), value);
      if (!added.ok()) return added;
    }
  }
}

Status WriteChunks(Database::Cursor& cursor, SnapshotWriter& out) {
  while (true) {
    const Result<Rows> rows = cursor.Next(kBatchBytes);
    if (!rows.ok()) return rows.status();
    Status written = WriteChunk(rows.value(), kGroupPrefixBytes, out);
    if (!written.ok() || rows.value().empty()) return written;
  }
}

}  // namespace

Shard::Shard(std::shared_ptr<Database> database, GroupId group)
    : database_(std::move(database)), group_(group), prefix_('g' + EncodeNumber(group.value())) {
  database_->damage().AddGroup(group_);
}

Shard::~Shard() { database_->damage().RemoveGroup(group_); }

Status Shard::WrongLength(const std::string& what) const {
  return database_->NoteIfDamage({StatusCode::kCorruption, what + " has the wrong length"}, group_);
}

Result<Position> Shard::LoadPosition() {
  const Result<std::optional<std::string>> stored = database_->Get(PositionKey(), group_);
  if (!stored.ok()) return stored.status();
  // An earlier Shard of this group may have written that position, and left it unsynced.
  last_batch_ = database_->last_batch();
  if (!stored.value()) return Position{};
  const std::string_view bytes = *stored.value();
  restoring_ = bytes.empty();
  if (restoring_) {
    if (Status removed = RemoveAll(); !removed.ok()) return removed;
    Commit({});
    if (Status flushed = Flush(); !flushed.ok()) return flushed;
    restoring_ = false;
    return Position{};
  }
  if (bytes.size() != 2 * kNumberBytes) return WrongLength("the stored position");
  return Position{DecodeNumber(bytes),
                  static_cast<std::uint32_t>(DecodeNumber(bytes.substr(kNumberBytes)))};
}

Result<std::uint64_t> Shard::LoadCluster() {
  const Result<std::optional<std::string>> stored = database_->Get(ClusterKey(), group_);
  if (!stored.ok()) return stored.status();
  if (!stored.value()) return 0U;
  if (stored.value()->size() != kNumberBytes) return WrongLength("the stored cluster id");
  return cluster_ = DecodeNumber(*stored.value());
}

// It needs no sync: a database that has lost this batch and kept a later one does not open.
Status Shard::StoreCluster(std::uint64_t cluster) {
  cluster_ = cluster;
  buffer_.Stage(ClusterKey(), EncodeNumber(cluster));
  return FlushStaged();
}

Status Shard::CheckWhole() const {
  if (!restoring_) return database_->damage().CheckNotLost(group_);
  return {StatusCode::kStateMachineError, "this group's keys are only partly restored"};
}

Result<std::optional<std::string>> Shard::Get(std::string_view name) const {
  const std::string key = RowKey(name);
  if (const RowBuffer::Entry* change = buffer_.Find(key)) return change->second.value;
  return database_->Get(key, group_);
}

// Merges the stored rows with the buffer's. The visitor may change the buffer, so each step looks
// its place up there afresh, and the visitor gets a copy.
Status Shard::Scan(std::string_view first, std::string_view end, const Visitor& visit) const {
  std::string next = RowKey(first);
  const std::string end_key = RowKey(end);
  const auto cursor = database_->Scan(next, end_key, group_);
  if (!cursor.ok()) return cursor.status();
  Rows stored;  // The first stored row from `next` on, once it has been read.
  for (bool exhausted = false;;) {
    if (stored.empty() && !exhausted) {
      Result<Rows> read = cursor.value()->Next(1);
      if (!read.ok()) return read.status();
      stored = std::move(read).value();
      exhausted = stored.empty();
    }
    const RowBuffer::Entry* change = buffer_.LowerBound(next);
    const bool changed = change != nullptr && change->first < end_key &&
                         (exhausted || change->first <= stored.front().first);
    if (!changed && exhausted) return Status::Ok();
    next = changed ? change->first : stored.front().first;
    const std::optional<std::string> value =
        changed ? change->second.value : std::optional(std::move(stored.front().second));
    if (!exhausted && stored.front().first == next) stored.clear();
    if (value && !visit(std::string_view(next).substr(kGroupPrefixBytes), *value)) {
      return Status::Ok();
    }
    next += '\0';
  }
}

std::uint32_t Shard::VersionOf(std::string_view name) const {
  const auto& version_of = database_->options().version_of;
  return version_of && name < std::string_view(&kTimerRows, 1) ? version_of(KeyOfName(name)) : 1;
}

void Shard::Set(std::string_view name, std::optional<std::string> value) {
  const std::uint32_t version = value ? VersionOf(name) : 1;
  if (version > database_->options().version) {
    throw std::logic_error("version_of gives a key a version beyond LevelDbOptions::version");
  }
  buffer_.Stage(RowKey(name), std::move(value), version);
}

void Shard::Commit(Position position) {
  buffer_.Stage(PositionKey(), EncodeNumber(position.instance) + EncodeNumber(position.index));
  buffer_.KeepStaged();
}

// The changes are whole values, so writing them twice does no harm.
Status Shard::Flush() {
  if (buffer_.kept().empty()) return database_->damage().CheckNotLost(group_);
  const Result<std::uint64_t> batch = database_->Write(buffer_.kept(), group_);
  if (!batch.ok()) return batch.status();
  last_batch_ = batch.value();
  buffer_.DropKept();
  return Status::Ok();
}

// For changes that belong to no command.
Status Shard::FlushStaged() {
  buffer_.KeepStaged();
  return Flush();
}

Status Shard::Sync() {
  if (Status flushed = Flush(); !flushed.ok()) return flushed;
  return database_->Sync(last_batch_, group_);
}

Result<std::unique_ptr<Database::Cursor>> Shard::Freeze() {
  if (Status whole = CheckWhole(); !whole.ok()) return whole;
  // A snapshot can make its receiver set aside a whole database. If damaged nodes sent each other
  // snapshots, all could do so at once, and no node would have the other groups' keys.
  if (const Status found = database_->damage().found(); !found.ok()) {
    return Status(StatusCode::kStateMachineError, path() + " is damaged: " + found.message());
  }
  if (Status flushed = Flush(); !flushed.ok()) return flushed;
  return database_->Scan(prefix_, PositionKey(), group_);
}

Result<Digest> Shard::TakeDigest() {
  auto cursor = Freeze();
  if (!cursor.ok()) return cursor.status();
  return Digest(
      database_->options().digest_version,
      [cursor = std::move(cursor).value()](DigestWriter& out) { return ListRows(*cursor, out); });
}

Result<Snapshot> Shard::TakeSnapshot() {
  auto cursor = Freeze();
  if (!cursor.ok()) return cursor.status();
  return Snapshot([cursor = std::move(cursor).value()](SnapshotWriter& out) {
    return WriteChunks(*cursor, out);
  });
}

Status Shard::Restore(SnapshotReader& in) {
  restoring_ = true;
  if (Status begun = database_->BeginRestore(group_); !begun.ok()) return begun;
  if (Status emptied = BeginReplacing(); !emptied.ok()) return emptied;
  if (Status loaded = Load(in); !loaded.ok()) return loaded;
  Commit(in.position());
  Status finished = Flush();
  restoring_ = !finished.ok();
  return finished;
}

// Takes away the position, and only then the rows.
Status Shard::BeginReplacing() {
  buffer_.DropStaged();
  buffer_.DropKept();
  buffer_.Stage(PositionKey(), "");
  if (cluster_ != 0) buffer_.Stage(ClusterKey(), EncodeNumber(cluster_));  // The files may be new.
  if (Status marked = FlushStaged(); !marked.ok()) return marked;
  return RemoveAll();
}

// Damaged files go only as a whole, so the rows may have to wait for another group's rebuilding.
Status Shard::Delete() {
  Status removed = RemoveDurably();
  Damage& damage = database_->damage();
  if (damage.found().ok() || damage.PassOn(group_)) return removed;
  if (Status aside = database_->BeginRestore(group_); !aside.ok()) return aside;
  return RemoveDurably();
}

Status Shard::RemoveDurably() {
  restoring_ = true;
  database_->damage().OnRestore(group_);
  if (Status emptied = BeginReplacing(); !emptied.ok()) return emptied;
  buffer_.Stage(PositionKey(), std::nullopt);
  buffer_.Stage(ClusterKey(), std::nullopt);
  buffer_.KeepStaged();
  if (Status synced = Sync(); !synced.ok()) return synced;
  static_cast<void>(database_->Compact(prefix_, ClusterKey()));  // The rows are gone in any case.
  return Status::Ok();
}

Result<bool> Shard::IsEmpty() const {
  const auto cursor = database_->Scan(prefix_, RowKey(kAfterAllKeys));
  if (!cursor.ok()) return cursor.status();
  const Result<Rows> rows = cursor.value()->Next(1);
  if (!rows.ok()) return rows.status();
  return rows.value().empty();
}

Status Shard::RemoveAll() {
  const auto cursor = database_->Scan(prefix_, PositionKey(), group_);
  if (!cursor.ok()) return cursor.status();
  while (true) {
    Result<Rows> rows = cursor.value()->Next(kBatchBytes);
    if (!rows.ok() || rows.value().empty()) return rows.status();
    for (auto& row : rows.value()) buffer_.Stage(std::move(row.first), std::nullopt);
    if (Status flushed = FlushStaged(); !flushed.ok()) return flushed;
  }
}

Status Shard::Load(SnapshotReader& in) {
  for (std::uint64_t offset = 0;;) {
    Result<Rows> rows = ReadChunk(in, offset);
    if (!rows.ok() || rows.value().empty()) return rows.status();
    for (auto& [name, value] : rows.value()) {
      std::string key = RowKey(name);
      const std::uint32_t version = VersionOf(name);
      if (key >= PositionKey() || version > database_->options().version) {
        return {StatusCode::kUnsupported,
                "the snapshot has an unknown kind of row, which may need a newer program"};
      }
      buffer_.Stage(std::move(key), std::move(value), version);
    }
    if (Status flushed = FlushStaged(); !flushed.ok()) return flushed;
  }
}

}  // namespace synod::ldb
