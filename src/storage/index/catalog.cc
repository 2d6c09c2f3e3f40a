#include "storage/index/catalog.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "storage/segments/tail_recovery.h"
#include "storage/status_of.h"

namespace synod::storage {
namespace {

constexpr std::size_t kBatchRecords = 8192;
constexpr std::uint64_t kBatchBytes = std::uint64_t{16} << 20;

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

// Opening would make a removed data directory again, and no start takes one that has only an index.
Result<std::unique_ptr<IndexStore>> Catalog::OpenStore() const {
  SYNOD_RETURN_IF_ERROR(directory_.CheckPresent());
  return environment_.open_index(directory_.IndexPath());
}

Status Catalog::OpenIndex() { return UseStore(OpenStore()); }

Status Catalog::UseStore(Result<std::unique_ptr<IndexStore>> store) {
  stalled_ = false;
  if (store.status().code() == StatusCode::kNoSpace) {
    Stall(store.status());
    store = nullptr;
  }
  SYNOD_RETURN_IF_ERROR(store.status());
  SYNOD_ASSIGN_OR_RETURN(Index index,
                         Index::Open(std::move(store).value(), directory_.manifest().salt));
  index_ = std::make_unique<Index>(std::move(index));
  return Status::Ok();
}

void Catalog::Stall(const Status& cause) {
  // Rare: the index has no room on the disk.
  environment_.reporter.Warning("keeping the index in memory until the disk has room: ", cause);
  stalled_ = true;
}

// Adds to the index the writes that it lacks, through `last_write_`.
Status Catalog::CatchUp() {
  SYNOD_CHECK(has_index());
  for (LogPosition end = index_->last_write().end(); end < last_write_.end();) {
    SYNOD_ASSIGN_OR_RETURN(const std::optional<Written> written, walker_.WriteAfter(end));
    if (!written) return reader_.Damaged(end);
    end = written->last_write.end();
    if (!written->items.empty()) SYNOD_RETURN_IF_ERROR(AddToIndex(*index_, *written));
  }
  return Status::Ok();
}

Status Catalog::Rebuild(const Status& cause) {
  // Rare: the index is rebuilt from the log.
  environment_.reporter.Warning("rebuilding ", directory_.IndexPath(), " from the log: ", cause);
  index_.reset();
  stalled_ = false;
  SYNOD_RETURN_IF_ERROR(directory_.CheckPresent());  // Or the index there is another log's.
  SYNOD_RETURN_IF_ERROR(directory_.files().Remove(directory_.IndexPath()));
  SYNOD_RETURN_IF_ERROR(OpenIndex());
  Status status = CatchUp();
  if (!status.ok()) {
    index_.reset();  // Half an index would call live segments dead.
    stalled_ = false;
  }
  return status;
}

// A store that has failed a write may lose later ones, so it is opened anew.
Status Catalog::Resume() {
  if (index_ && index_->has_store()) index_.reset();
  auto store = OpenStore();
  if (store.status().code() == StatusCode::kNoSpace && index_) return Status::Ok();
  Status status = UseStore(std::move(store));
  if (status.ok()) status = CatchUp();
  if (!status.ok()) SYNOD_RETURN_IF_ERROR(Rebuild(status));
  return Flush();
}

Result<Catalog::Tail> Catalog::Recover() {
  if (const Status opened = OpenIndex(); !opened.ok()) SYNOD_RETURN_IF_ERROR(Rebuild(opened));
  last_write_ = index_->last_write();
  // The index knows only of synced writes, so a log without this one has lost data.
  if (last_write_.size != 0 && !directory_.WasFreed(last_write_.start.segment)) {
    SYNOD_RETURN_IF_ERROR(walker_.CheckWrite(last_write_));
  }
  SYNOD_ASSIGN_OR_RETURN(std::optional<Written> last, IndexTail());
  const LogPosition end = (last ? last->last_write : last_write_).end();
  if (!last && last_write_.size != 0) {
    SYNOD_ASSIGN_OR_RETURN(last, reader_.ReadWrite(last_write_.start));
  }
  // Segments are freed only for later records, which the index should have met by now.
  SYNOD_RETURN_IF_ERROR(WithIndex([](Index& index) { return index.SettleAll(); }));
  SYNOD_ASSIGN_OR_RETURN(const LiveBytes live, Live());
  for (const auto& [segment, bytes] : live) {
    if (directory_.WasFreed(segment)) return reader_.Damaged(end);
  }
  SYNOD_RETURN_IF_ERROR(Flush());
  SYNOD_ASSIGN_OR_RETURN(std::vector<LogPosition> ends,
                         EndsOfOpenSegments(directory_, reader_, end));
  return Tail{std::move(ends), std::move(last)};
}

// Each write shows that the one before it was synced. Nothing shows that of the last:
// 1. Its sync fails, and the kernel marks its pages clean without having written them.
// 2. The process restarts, reads the write from the cache and syncs, which succeeds.
// 3. The power is cut, and a write that the start had found is gone.
// So the last write is written again before the index learns of it.
Result<std::optional<Written>> Catalog::IndexTail() {
  LogPosition end = last_write_.end();
  std::optional<Written> last;
  for (;;) {
    SYNOD_ASSIGN_OR_RETURN(std::optional<Written> next, walker_.WriteAfter(end));
    if (!next) break;
    if (last) SYNOD_RETURN_IF_ERROR(Add(*last));
    end = next->last_write.end();
    last = std::move(next);
  }
  if (!last) return last;
  // Rare: a start finds writes that the index has missed.
  SYNOD_RETURN_IF_ERROR(WriteAgain(directory_, reader_, walker_, last->last_write));
  SYNOD_RETURN_IF_ERROR(Add(*last));
  return last;
}

Status Catalog::CheckEnd(const Place& later_write) {
  reader_.CloseFiles();
  for (const Place& write : {last_write_, later_write}) {
    if (write.size != 0) SYNOD_RETURN_IF_ERROR(walker_.CheckWrite(write));
  }
  return Status::Ok();
}

bool FillsIndexBatch(const LogOptions& options, std::size_t records, std::uint64_t bytes) {
  return records >= kBatchRecords ||
         bytes >= std::min<std::uint64_t>(kBatchBytes, options.segment_bytes);
}

Status Catalog::AddToIndex(Index& index, const Written& written) {
  SYNOD_RETURN_IF_ERROR(index.Add(written));
  return index.WantsFlush(options_.segment_bytes) ? FlushIndex(index) : Status::Ok();
}

Status Catalog::FlushIndex(Index& index) {
  SYNOD_RETURN_IF_ERROR(index.SettleAll());  // On a full disk too, to see what can be freed.
  if (stalled_) return Status::Ok();
  Status status = index.Flush();
  if (status.code() != StatusCode::kNoSpace) return status;
  Stall(status);
  return Status::Ok();
}

Status Catalog::Add(const Written& written) {
  // Seals are left out, so that the write which a start checks is the last one with records.
  if (written.items.empty()) return Status::Ok();
  last_write_ = written.last_write;
  // After a rebuild this adds the latest records a second time, which changes nothing.
  return WithIndex([&](Index& index) { return AddToIndex(index, written); });
}

Status Catalog::Flush() {
  return WithIndex([this](Index& index) { return FlushIndex(index); });
}

Result<std::optional<std::string>> Catalog::State(GroupId group, std::uint64_t key) {
  return WithIndex([&](Index& index) { return index.State(group, key); });
}

Result<std::uint64_t> Catalog::Trim(GroupId group) {
  SYNOD_ASSIGN_OR_RETURN(const TrimRow trim,
                         WithIndex([&](Index& index) { return index.Trim(group); }));
  return trim.through;
}

Result<Catalog::LiveBytes> Catalog::Live() {
  return WithIndex([](Index& index) { return Result<LiveBytes>(index.live_bytes()); });
}

Result<std::map<GroupId, std::uint64_t>> Catalog::Pins(const std::vector<std::uint64_t>& segments) {
  return WithIndex([&](Index& index) { return index.Pins(segments); });
}

Status Catalog::Select(std::uint64_t segment, const PausedShares& paused, Selection& selection) {
  const Selection before = selection;
  return WithIndex([&](Index& index) {
    selection = before;  // Nothing is kept of what a failed index found.
    return index.Select(segment, paused, selection);
  });
}

Result<Record> Catalog::Read(const IndexItem& item) {
  Result<Record> read = reader_.ReadRecord(item.place);
  const bool damaged = read.status().code() == StatusCode::kCorruption;
  if (damaged) damaged_.insert(item.place.start.segment);
  if (damaged && item.kind != RecordKind::kEntry) {
    // Rare: a damaged state or trim is taken from the index.
    return Record{item.kind, item.group, item.key, item.meta};
  }
  SYNOD_ASSIGN_OR_RETURN(Record record, std::move(read));
  if (record.kind != item.kind || record.group != item.group || record.key != item.key) {
    return reader_.Damaged(item.place.start);
  }
  return record;
}

Result<std::vector<Record>> Catalog::Entries(const EntryRange& range) {
  std::vector<Record> records;
  std::size_t bytes = 0;
  PageRow page;
  for (std::uint64_t instance = range.first; instance <= range.last; ++instance) {
    const std::uint64_t slot = instance % PageRow::kEntries;
    if (instance == range.first || slot == 0) {
      const auto load = [&](Index& index) { return index.PageOf(range.group, instance); };
      SYNOD_ASSIGN_OR_RETURN(page, WithIndex(load));
    }
    const IndexItem item{RecordKind::kEntry, range.group, instance, page.At(slot), {}};
    if (item.place.size == 0) break;
    Result<Record> read = Read(item);
    if (!read.ok() && !records.empty()) break;
    SYNOD_ASSIGN_OR_RETURN(Record record, std::move(read));
    bytes += record.meta.size() + record.value.size();
    records.push_back(std::move(record));
    if (bytes >= range.max_bytes || instance == range.last) break;  // `last` may be the maximum.
  }
  return records;
}

Result<std::optional<std::string>> Catalog::Meta(GroupId group, std::uint64_t instance) {
  const auto load = [&](Index& index) { return index.PageOf(group, instance); };
  SYNOD_ASSIGN_OR_RETURN(const PageRow page, WithIndex(load));
  const Place place = page.At(instance % PageRow::kEntries);
  if (place.size == 0) return std::nullopt;
  // The search starts within the damaged write, and may meet sectors that cannot be read.
  Result<std::optional<Written>> write = reader_.SummaryOf(place.start);
  if (!write.ok() || !write.value()) return std::nullopt;
  for (IndexItem& item : write.value()->items) {
    if (item.place.start == place.start) return std::move(item.meta);
  }
  return std::nullopt;
}

void Catalog::CloseFiles() {
  index_.reset();
  reader_.CloseFiles();
}

}  // namespace synod::storage
