#include "storage/custom/custom_store.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "storage/file_names.h"
#include "storage/status_of.h"

namespace synod::storage {
namespace {

constexpr std::size_t kMaxHeadBytes = 4096;

// A storage's error reaches callers as the reason for a refusal, where other codes would mislead.
Status AsDiskError(const Status& status) {
  const StatusCode code = status.code();
  const bool keep = status.ok() || code == StatusCode::kCorruption || code == StatusCode::kNoSpace;
  return {keep ? code : StatusCode::kIoError, status.message()};
}

template <typename Call>
auto Catching(std::string_view what, const Call& call) -> decltype(call()) {
  const auto named = [&](StatusCode code, const auto&... why) {
    return Error(code, "the log storage's ", what, why...);
  };
  try {
    auto result = call();
    if (result.ok()) return result;
    return named(StatusOf(result).code(), " failed: ", StatusOf(result).message());
  } catch (const std::exception& error) {
    return named(StatusCode::kIoError, " threw: ", error.what());
  } catch (...) {
    return named(StatusCode::kIoError, " threw something other than a std::exception");
  }
}

template <typename Call>
auto CallStorage(std::string_view method, const Call& call) -> decltype(call()) {
  auto result = Catching(method, call);
  if (result.ok()) return result;
  return AsDiskError(StatusOf(result));
}

}  // namespace

CustomStore::CustomStore(FileSystem& files, std::string directory, LogStorageFactory factory,
                         NodeId node)
    : files_(files), directory_(std::move(directory)), factory_(std::move(factory)), node_(node) {}

Status CustomStore::Lock() {
  SYNOD_ASSIGN_OR_RETURN(LockedDirectory locked, LockForLog(files_, directory_));
  const auto built_in = [](const auto& name) { return name == kManifestName || SequenceOf(name); };
  if (std::ranges::any_of(locked.names, built_in)) {
    return Error(StatusCode::kForeignDirectory, directory_,
                 " holds a built-in log, but Options::log_storage is set; unset it, or give the "
                 "node an empty directory, and it starts as a wiped one");
  }
  lock_ = std::move(locked.lock);
  fingerprint_ = locked.fingerprint;
  return Status::Ok();
}

Status CustomStore::CheckDirectory() const {
  return CheckInPlace(files_, directory_, fingerprint_);
}

// A first start stores a head without writes in the directory, then a head in the storage, and then
// a copy of the storage's head in the directory. Wherever it crashes, the next start can tell.
Status CustomStore::Open(std::uint64_t log_id) {
  SYNOD_ASSIGN_OR_RETURN(const std::optional<Head> copy, LoadCopyOfHead());
  head_ = copy.value_or(Head{.log_id = log_id});
  if (!copy) SYNOD_RETURN_IF_ERROR(UpdateCopyOfHead());
  SYNOD_ASSIGN_OR_RETURN(const std::optional<Head> found, Connect());
  if (!found && head_.writes != 0) {
    return Error(StatusCode::kForeignDirectory, "the log storage is empty, but ", directory_,
                 " has been used with one that was not. If that log is lost for good, move the "
                 "directory away, and the node starts as a wiped one");
  }
  if (found && found->log_id != head_.log_id) {
    return Error(StatusCode::kForeignDirectory, "the log storage holds the log of another data ",
                 "directory than ", directory_,
                 ". If that directory is lost for good, empty the "
                 "storage and this one, and the node starts as a wiped one");
  }
  if (found) {
    SYNOD_RETURN_IF_ERROR(CheckNothingLost(*found));
    head_ = *found;
  }
  last_tried_ = head_.writes;
  SYNOD_RETURN_IF_ERROR(Write({}, /*sync=*/true));
  return UpdateCopyOfHead();
}

Status CustomStore::Reopen() {
  SYNOD_RETURN_IF_ERROR(CheckDirectory());
  const Result<std::optional<Head>> found = Connect();
  if (!found.ok()) return AsDiskError(found.status());
  const std::optional<Head>& head = found.value();
  if (!head || head->log_id != head_.log_id || head->writes > last_tried_) {
    return {StatusCode::kCorruption, "the reopened log storage does not hold this node's log"};
  }
  return CheckNothingLost(*head);
}

Status CustomStore::Close() {
  Status status = UpdateCopyOfHead();
  storage_.reset();
  lock_.reset();
  return status;
}

Status CustomStore::CheckNothingLost(const Head& found) const {
  if (found.writes >= head_.writes) return Status::Ok();
  return Error(StatusCode::kCorruption, "the log storage has lost writes: its last is number ",
               found.writes, ", and it had taken number ", head_.writes);
}

Result<std::optional<Head>> CustomStore::Connect() {
  storage_.reset();
  const LogStorageOptions options{node_, PathIn(directory_, kCustomDirectoryName),
                                  head_.writes == 0};
  SYNOD_RETURN_IF_ERROR(files_.CreateDirectories(options.directory));
  SYNOD_ASSIGN_OR_RETURN(storage_, Catching("factory", [&] { return factory_(options); }));
  if (!storage_) return Error(StatusCode::kInvalidArgument, "the log storage's factory gave null");
  SYNOD_ASSIGN_OR_RETURN(const std::optional<Bytes> packed, Packed(kHeadGroup, kHeadKey));
  if (!packed) return std::nullopt;
  SYNOD_ASSIGN_OR_RETURN(const Head head, UnpackHead(*packed, "the log storage"));
  return head;
}

Result<std::optional<Head>> CustomStore::LoadCopyOfHead() {
  const std::string path = PathIn(directory_, kCustomHeadName);
  const auto file = files_.Open(path, OpenMode::kRead);
  if (file.status().code() == StatusCode::kNotFound) return std::nullopt;
  SYNOD_RETURN_IF_ERROR(file.status());
  SYNOD_ASSIGN_OR_RETURN(std::string bytes, file.value()->ReadAt(0, kMaxHeadBytes));
  SYNOD_ASSIGN_OR_RETURN(const Head head, UnpackHead(Bytes(std::move(bytes)), path));
  SYNOD_RETURN_IF_ERROR(files_.SyncDirectory(directory_));  // The last process may not have.
  return head;
}

Status CustomStore::UpdateCopyOfHead() {
  if (last_copied_ == last_synced_) return Status::Ok();
  SYNOD_RETURN_IF_ERROR(CheckDirectory());
  const Bytes bytes = PackHead({head_.log_id, last_synced_}).value;
  const std::string draft = PathIn(directory_, kNewCustomHeadName);
  SYNOD_RETURN_IF_ERROR(files_.Remove(draft));
  SYNOD_ASSIGN_OR_RETURN(const auto file, files_.Open(draft, OpenMode::kWrite));
  SYNOD_RETURN_IF_ERROR(file->WriteAt(0, bytes.view()));
  SYNOD_RETURN_IF_ERROR(file->Sync());
  SYNOD_RETURN_IF_ERROR(files_.Rename(draft, PathIn(directory_, kCustomHeadName)));
  SYNOD_RETURN_IF_ERROR(files_.SyncDirectory(directory_));
  last_copied_ = last_synced_;
  return Status::Ok();
}

Status CustomStore::Write(std::span<const Record> records, bool sync) {
  std::vector<LogRecord> packed;
  packed.reserve(records.size() + 1);
  for (const Record& record : records) {
    SYNOD_CHECK(record.kind != RecordKind::kState || record.key < kHeadKey);
    packed.push_back(Pack(head_.log_id, record));
  }
  // A failed write may have been kept, and must not pass for the longer one that repeats it.
  packed.push_back(PackHead({head_.log_id, ++last_tried_}));
  SYNOD_RETURN_IF_ERROR(
      CallStorage("Write", [&] { return storage_->Write(packed, {.sync = sync}); }));
  head_.writes = last_tried_;
  if (sync) last_synced_ = last_tried_;
  return Status::Ok();
}

Result<std::optional<Bytes>> CustomStore::Packed(GroupId group, std::uint64_t key) {
  return CallStorage("ReadState", [&] { return storage_->ReadState(group, key); });
}

Result<std::optional<std::string>> CustomStore::State(GroupId group, std::uint64_t key) {
  SYNOD_ASSIGN_OR_RETURN(const std::optional<Bytes> packed, Packed(group, key));
  if (!packed) return std::nullopt;
  SYNOD_ASSIGN_OR_RETURN(Record record,
                         Unpack(head_.log_id, RecordKind::kState, group, key, *packed));
  return std::move(record.meta);
}

Result<std::uint64_t> CustomStore::TrimOf(GroupId group) {
  SYNOD_ASSIGN_OR_RETURN(const std::optional<Bytes> packed, Packed(group, kTrimKey));
  if (!packed) return 0U;
  return UnpackTrim(head_.log_id, group, *packed);
}

Status CustomStore::Trim(const LogRange& range) {
  return CallStorage("Trim", [&] { return storage_->Trim(range); });
}

Result<std::uint64_t> CustomStore::Size(const LogRange& range) {
  return CallStorage("Size", [&] { return storage_->Size(range); });
}

// Only an empty answer shows a gap: a storage may cut its pages as it likes.
Result<std::vector<Record>> CustomStore::Entries(EntryRange range, Status& failure) {
  std::vector<Record> records;
  if (range.first > range.last) return records;
  range.max_bytes = std::max<std::size_t>(range.max_bytes, 1);
  for (;;) {
    const Result<std::vector<Bytes>> page = CallStorage("ReadEntries", [&] {
      return storage_->ReadEntries({range.group, range.first, range.last}, {range.max_bytes});
    });
    if (!page.ok()) return failure = page.status();
    if (page.value().empty()) return records;
    for (const Bytes& packed : page.value()) {
      Result<Record> record =
          Unpack(head_.log_id, RecordKind::kEntry, range.group, range.first, packed);
      if (!record.ok() && !records.empty()) return records;
      SYNOD_ASSIGN_OR_RETURN(records.emplace_back(), std::move(record));
      const std::size_t bytes = records.back().meta.size() + records.back().value.size();
      if (bytes >= range.max_bytes || range.first == range.last) return records;
      range.max_bytes -= bytes;
      ++range.first;
    }
  }
}

bool HoldsCustomStorage(FileSystem& files, const std::string& directory) {
  const auto names = files.List(PathIn(directory, kCustomDirectoryName));
  return names.ok() && !names.value().empty();
}

}  // namespace synod::storage
