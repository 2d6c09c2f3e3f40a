#include "kv/shard.h"

#include <algorithm>
#include <array>
#include <utility>

#include "kv/record.h"

namespace kv {
namespace {

using synod::Result;
using synod::Status;
using synod::StatusCode;

constexpr std::string_view kSnapshotPart = "entries";

// Above a full batch with the longest key and the longest value after it.
constexpr std::uint64_t kMaxChunkBytes = std::uint64_t{64} << 20;

// Raise it if the same keys come to be stored in other rows.
constexpr std::uint64_t kDigestVersion = 1;

Status BadSnapshot(const std::string& why) {
  return {StatusCode::kInvalidArgument, "the snapshot " + why};
}

bool StartsWithSpace(std::string_view name) {
  using enum Space;
  return !name.empty() &&
         std::ranges::count(std::array{kValue, kDeadline, kQueue, kHome, kWatch, kGroup},
                            static_cast<Space>(name.front())) > 0;
}

Format FormatOf(Space space) {
  if (space == Space::kValue) return Format::kValues;
  return space == Space::kWatch ? Format::kWatches : Format::kDeadlines;
}

constexpr std::size_t kSpaceOffset = Shard::kNameOffset - 1;

Status ListRows(Database::Cursor& cursor, synod::DigestWriter& out) {
  while (true) {
    const Result<Rows> rows = cursor.Next(Shard::kBatchBytes);
    if (!rows.ok() || rows.value().empty()) return rows.status();
    for (const auto& [key, value] : rows.value()) {
      Status added = out.Add(std::string_view(key).substr(kSpaceOffset), value);
      if (!added.ok()) return added;
    }
  }
}

Status WriteChunks(Database::Cursor& cursor, synod::SnapshotWriter& out) {
  while (true) {
    const Result<Rows> rows = cursor.Next(Shard::kBatchBytes);
    if (!rows.ok()) return rows.status();
    const bool only_values = std::ranges::all_of(rows.value(), [](const auto& row) {
      return static_cast<Space>(row.first[kSpaceOffset]) == Space::kValue;
    });
    Record entries{only_values ? Kind::kEntries : Kind::kRows, {}};
    const std::size_t prefix_bytes = only_values ? Shard::kNameOffset : kSpaceOffset;
    for (const auto& [key, value] : rows.value()) {
      entries.fields.push_back(std::string_view(key).substr(prefix_bytes));
      entries.fields.emplace_back(value);
    }
    const std::string chunk = Encode(entries);
    Status written = out.Append(kSnapshotPart, EncodeNumber(chunk.size()) + chunk);
    if (!written.ok() || rows.value().empty()) return written;
  }
}

Result<std::string> ReadExactly(synod::SnapshotReader& in, std::uint64_t& offset,
                                std::size_t size) {
  Result<std::string> bytes = in.Read(kSnapshotPart, offset, size);
  if (bytes.ok() && bytes.value().size() != size) return BadSnapshot("is cut short");
  offset += size;
  return bytes;
}

Result<std::string> ReadChunk(synod::SnapshotReader& in, std::uint64_t& offset) {
  const Result<std::string> length = ReadExactly(in, offset, kNumberBytes);
  if (!length.ok()) return length.status();
  const std::uint64_t size = DecodeNumber(length.value());
  if (size > kMaxChunkBytes) return BadSnapshot("has a chunk that is too long");
  return ReadExactly(in, offset, size);
}

}  // namespace

Shard::Shard(std::shared_ptr<Database> database, synod::GroupId group)
    : database_(std::move(database)),
      group_(group),
      prefix_('g' + EncodeNumber(group.value())),
      position_key_(prefix_ + 'p') {
  database_->damage().AddGroup(group_);
}

Shard::~Shard() { database_->damage().RemoveGroup(group_); }

Status Shard::WrongLength(const std::string& what) const {
  return database_->NoteIfDamage({StatusCode::kCorruption, what + " has the wrong length"}, group_);
}

std::string Shard::RowKey(Space space, std::string_view name) const {
  return (prefix_ + static_cast<char>(space)).append(name);
}

Result<synod::Position> Shard::LoadPosition() {
  const Result<std::optional<std::string>> stored = database_->Get(position_key_, group_);
  if (!stored.ok()) return stored.status();
  // An earlier Shard of this group may have written that position, and left it unsynced.
  last_batch_ = database_->last_batch();
  if (!stored.value()) return synod::Position{};
  const std::string_view bytes = *stored.value();
  restoring_ = bytes.empty();
  if (restoring_) {
    if (Status removed = RemoveAll(); !removed.ok()) return removed;
    Commit({});
    if (Status flushed = Flush(); !flushed.ok()) return flushed;
    restoring_ = false;
    return synod::Position{};
  }
  if (bytes.size() != 2 * kNumberBytes) return WrongLength("the stored position");
  return synod::Position{DecodeNumber(bytes.substr(0, kNumberBytes)),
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
  unwritten_[ClusterKey()] = EncodeNumber(cluster);
  return Flush();
}

Status Shard::CheckWhole() const {
  if (!restoring_) return database_->damage().CheckNotLost(group_);
  return {StatusCode::kStateMachineError, "this group's keys are only partly restored"};
}

Result<std::optional<std::string>> Shard::Get(Space space, std::string_view name) const {
  const std::string stored_key = RowKey(space, name);
  for (const Changes* changes : {&staged_, &unwritten_}) {
    const auto found = changes->find(stored_key);
    if (found != changes->end()) return found->second;
  }
  return database_->Get(stored_key, group_);
}

Result<std::unique_ptr<Database::Cursor>> Shard::Scan(Space space, std::string_view first) {
  if (Status flushed = Flush(); !flushed.ok()) return flushed;
  return database_->Scan(RowKey(space, first),
                         prefix_ + static_cast<char>(static_cast<char>(space) + 1), group_);
}

void Shard::Set(Space space, std::string_view name, std::optional<std::string> value) {
  format_ = std::max(format_, FormatOf(space));
  std::optional<std::string>& staged = staged_[RowKey(space, name)];
  if (space == Space::kValue && staged) staged_value_bytes_ -= staged->size();
  if (space == Space::kValue && value) staged_value_bytes_ += value->size();
  staged = std::move(value);
}

void Shard::Commit(synod::Position position) {
  staged_[position_key_] = EncodePosition(position);
  KeepStaged();
}

// It allocates nothing, so no exception can leave half of a command behind.
void Shard::KeepStaged() {
  while (!staged_.empty()) {
    auto [entry, added, change] = unwritten_.insert(staged_.extract(staged_.begin()));
    if (added) {
      unwritten_bytes_ += sizeof(Changes::value_type) + entry->first.size();
    } else {
      if (entry->second) unwritten_bytes_ -= entry->second->size();
      entry->second = std::move(change.mapped());
    }
    if (entry->second) unwritten_bytes_ += entry->second->size();
  }
  staged_value_bytes_ = 0;
}

void Shard::RollBack() {
  staged_.clear();
  staged_value_bytes_ = 0;
}

// The changes are whole values, so writing them twice does no harm.
Status Shard::Flush() {
  if (unwritten_.empty()) return database_->damage().CheckNotLost(group_);
  const Result<std::uint64_t> batch = database_->Write(unwritten_, group_, format_);
  if (!batch.ok()) return batch.status();
  last_batch_ = batch.value();
  unwritten_.clear();
  unwritten_bytes_ = 0;
  return Status::Ok();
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
  return database_->Scan(prefix_, position_key_, group_);
}

Result<synod::Digest> Shard::TakeDigest() {
  auto cursor = Freeze();
  if (!cursor.ok()) return cursor.status();
  return synod::Digest(kDigestVersion,
                       [cursor = std::move(cursor).value()](synod::DigestWriter& out) {
                         return ListRows(*cursor, out);
                       });
}

Result<synod::Snapshot> Shard::TakeSnapshot() {
  auto cursor = Freeze();
  if (!cursor.ok()) return cursor.status();
  return synod::Snapshot([cursor = std::move(cursor).value()](synod::SnapshotWriter& out) {
    return WriteChunks(*cursor, out);
  });
}

Status Shard::Restore(synod::SnapshotReader& in) {
  restoring_ = true;
  if (Status begun = database_->BeginRestore(group_); !begun.ok()) return begun;
  RollBack();
  unwritten_ = {{position_key_, std::string()}};
  if (cluster_ != 0) unwritten_[ClusterKey()] = EncodeNumber(cluster_);  // The files may be new.
  unwritten_bytes_ = 0;
  if (Status marked = Flush(); !marked.ok()) return marked;
  if (Status removed = RemoveAll(); !removed.ok()) return removed;
  if (Status loaded = Load(in); !loaded.ok()) return loaded;
  Commit(in.position());
  Status finished = Flush();
  restoring_ = !finished.ok();
  return finished;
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
  RollBack();
  unwritten_ = {{position_key_, std::string()}};
  if (Status marked = Flush(); !marked.ok()) return marked;
  if (Status removed = RemoveAll(); !removed.ok()) return removed;
  unwritten_ = {{position_key_, std::nullopt}, {ClusterKey(), std::nullopt}};
  if (Status synced = Sync(); !synced.ok()) return synced;
  database_->Compact(prefix_, ClusterKey());
  return Status::Ok();
}

Status Shard::RemoveAll() {
  const auto cursor = database_->Scan(prefix_, position_key_, group_);
  if (!cursor.ok()) return cursor.status();
  while (true) {
    const Result<Rows> rows = cursor.value()->Next(kBatchBytes);
    if (!rows.ok() || rows.value().empty()) return rows.status();
    for (const auto& row : rows.value()) unwritten_[row.first] = std::nullopt;
    if (Status flushed = Flush(); !flushed.ok()) return flushed;
  }
}

Status Shard::Load(synod::SnapshotReader& in) {
  for (std::uint64_t offset = 0;;) {
    const Result<std::string> chunk = ReadChunk(in, offset);
    if (!chunk.ok()) return chunk.status();
    const Result<Record> record = Decode(chunk.value());
    if (!record.ok()) return record.status();
    const auto& [kind, fields] = record.value();
    const bool only_values = kind == Kind::kEntries;
    if ((!only_values && kind != Kind::kRows) || fields.size() % 2 != 0) {
      return BadSnapshot("holds no entries");
    }
    if (fields.empty()) return Status::Ok();
    for (std::size_t i = 0; i < fields.size(); i += 2) {
      const std::string_view name = fields[i];
      if (!only_values && !StartsWithSpace(name)) return BadSnapshot("has an unknown kind of row");
      Set(only_values ? Space::kValue : static_cast<Space>(name.front()),
          name.substr(only_values ? 0 : 1), std::string(fields[i + 1]));
    }
    KeepStaged();
    if (Status flushed = Flush(); !flushed.ok()) return flushed;
  }
}

}  // namespace kv
