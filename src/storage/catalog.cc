#include "storage/catalog.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"

namespace synod::storage {
namespace {

constexpr std::size_t kBatchRecords = 8192;
constexpr std::uint64_t kBatchBytes = std::uint64_t{16} << 20;

Status StatusOf(Status status) { return status; }

template <typename T>
Status StatusOf(const Result<T>& result) {
  return result.status();
}

}  // namespace

template <typename Use>
std::invoke_result_t<Use, Index&> Catalog::WithIndex(const Use& use) {
  Status cause = Status::Ok();
  if (index_) {
    auto result = use(*index_);
    if (result.ok()) return result;
    cause = StatusOf(result);
  } else {
    cause = Error(StatusCode::kIoError, "the last rebuild failed");
  }
  const Status rebuilt = Rebuild(cause);
  auto result = rebuilt.ok() ? use(*index_) : rebuilt;
  if (!result.ok()) index_.reset();
  return result;
}

Status Catalog::OpenIndex() {
  SYNOD_ASSIGN_OR_RETURN(auto store, environment_.open_index(directory_.IndexPath()));
  SYNOD_ASSIGN_OR_RETURN(Index index, Index::Open(std::move(store), directory_.manifest().salt));
  index_ = std::make_unique<Index>(std::move(index));
  return Status::Ok();
}

Status Catalog::Rebuild(const Status& cause) {
  environment_.reporter.Warning("rebuilding ", directory_.IndexPath(), " from the log: ", cause);
  index_.reset();
  SYNOD_RETURN_IF_ERROR(directory_.files().Remove(directory_.IndexPath()));
  SYNOD_RETURN_IF_ERROR(OpenIndex());
  for (LogPosition end; end < last_write_.end();) {
    SYNOD_ASSIGN_OR_RETURN(const std::optional<Written> written, reader_.WriteAfter(end));
    if (!written) return reader_.Damaged(end);
    end = written->last_write.end();
    if (!written->items.empty()) SYNOD_RETURN_IF_ERROR(AddToIndex(*index_, *written));
  }
  return Status::Ok();
}

Result<std::vector<LogPosition>> Catalog::Recover() {
  if (const Status opened = OpenIndex(); !opened.ok()) SYNOD_RETURN_IF_ERROR(Rebuild(opened));
  last_write_ = index_->last_write();
  // The index knows only of synced writes, so a log without this one has lost data.
  if (last_write_.size != 0) SYNOD_RETURN_IF_ERROR(reader_.CheckWrite(last_write_));
  LogPosition end = last_write_.end();
  for (;;) {
    SYNOD_ASSIGN_OR_RETURN(const std::optional<Written> written, reader_.WriteAfter(end));
    if (!written) break;
    end = written->last_write.end();
    SYNOD_RETURN_IF_ERROR(Add(*written));
  }
  SYNOD_RETURN_IF_ERROR(reader_.CheckNothingSyncedAfter(end));
  SYNOD_RETURN_IF_ERROR(Flush());
  auto ends = reader_.EndsOfOpenSegments(end);
  reader_.CloseFiles();  // An open file would keep the space of a segment that is dropped.
  return ends;
}

bool Catalog::FillsBatch(std::size_t records, std::uint64_t bytes) const {
  return records >= kBatchRecords ||
         bytes >= std::min<std::uint64_t>(kBatchBytes, options_.segment_bytes);
}

Status Catalog::AddToIndex(Index& index, const Written& written) const {
  SYNOD_RETURN_IF_ERROR(index.Add(written));
  if (!FillsBatch(index.unflushed_records(), index.unflushed_bytes())) return Status::Ok();
  return index.Flush();
}

Status Catalog::Add(const Written& written) {
  // Seals are left out, so that the write which a start checks is the last one with records.
  if (written.items.empty()) return Status::Ok();
  last_write_ = written.last_write;
  // After a rebuild this adds the latest records a second time, which changes nothing.
  return WithIndex([&](Index& index) { return AddToIndex(index, written); });
}

Status Catalog::Flush() {
  return WithIndex([](Index& index) { return index.Flush(); });
}

Result<std::optional<std::string>> Catalog::State(GroupId group, std::uint64_t key) {
  return WithIndex([&](Index& index) { return index.State(group, key); });
}

Result<std::uint64_t> Catalog::Trim(GroupId group) {
  return WithIndex([&](Index& index) { return index.Trim(group); });
}

Result<std::vector<Record>> Catalog::Entries(const EntryRange& range) {
  std::vector<Record> records;
  SYNOD_ASSIGN_OR_RETURN(const std::uint64_t trim, Trim(range.group));
  if (trim != 0 && range.first <= trim) return records;
  std::size_t bytes = 0;
  Index::Page page;
  for (std::uint64_t instance = range.first; instance <= range.last; ++instance) {
    const std::uint64_t slot = instance % Index::kPageEntries;
    if (instance == range.first || slot == 0) {
      const auto load = [&](Index& index) { return index.PageOf(range.group, instance); };
      SYNOD_ASSIGN_OR_RETURN(page, WithIndex(load));
    }
    if (page[slot].size == 0) break;
    SYNOD_ASSIGN_OR_RETURN(Record record, reader_.ReadRecord(page[slot]));
    if (record.kind != RecordKind::kEntry || record.group != range.group ||
        record.key != instance) {
      return reader_.Damaged(page[slot].start);
    }
    bytes += record.meta.size() + record.value.size();
    records.push_back(std::move(record));
    if (bytes >= range.max_bytes || instance == range.last) break;  // `last` may be the maximum.
  }
  return records;
}

void Catalog::CloseFiles() {
  index_.reset();
  reader_.CloseFiles();
}

}  // namespace synod::storage
