#include "storage/index.h"

#include <algorithm>

#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"

namespace synod::storage {
namespace {

// The first byte of a key.
constexpr char kIdentityTag = 'i';
constexpr char kMarkerTag = 'm';
constexpr char kPageTag = 'p';
constexpr char kStateTag = 's';
constexpr char kTrimTag = 't';

constexpr std::uint32_t kIndexVersion = 1;

// Big-endian, so that keys sort as their numbers do.
std::string RowKey(char tag, std::initializer_list<std::uint64_t> numbers = {}) {
  std::string key(1, tag);
  for (const std::uint64_t number : numbers) {
    const std::string_view bytes = RawBytes(number);
    key.append(bytes.rbegin(), bytes.rend());
  }
  return key;
}

std::string Identity(std::uint64_t salt) { return Text(RawBytes(kIndexVersion), RawBytes(salt)); }

Status Unusable(std::string_view why) { return Error(StatusCode::kCorruption, "the index ", why); }

void PutPlace(std::string& out, const Place& place) {
  PutVarint(out, place.size);
  if (place.size == 0) return;
  PutVarint(out, place.start.segment);
  PutVarint(out, place.start.offset);
}

Place TakePlace(Decoder& in) {
  const std::uint64_t size = in.Varint();
  if (size == 0) return {};
  return {{in.Varint(), in.Varint()}, size};
}

}  // namespace

// Batch n puts marker n and deletes marker n - 1, and only batch 1 puts the identity. So a store
// that has exactly its first n batches has the identity and one marker, and any other has not.
Result<Index> Index::Open(std::unique_ptr<IndexStore> store, std::uint64_t salt) {
  SYNOD_ASSIGN_OR_RETURN(const auto identity, store->Get(RowKey(kIdentityTag)));
  SYNOD_ASSIGN_OR_RETURN(const auto markers,
                         store->Scan(RowKey(kMarkerTag), RowKey(kMarkerTag + 1)));
  Index index(std::move(store), salt);
  if (!identity && markers.empty()) return index;
  if (!identity || markers.size() != 1) return Unusable("has lost some of its updates");
  if (*identity != Identity(salt)) return Unusable("belongs to another log or format");
  Decoder marker(markers.begin()->second);
  index.batches_ = marker.Varint();
  index.last_write_ = TakePlace(marker);
  if (!marker.finished()) return Unusable("has a damaged marker");
  return index;
}

Status Index::Add(const Written& written) {
  for (const IndexItem& item : written.items) {
    switch (item.kind) {
      case RecordKind::kEntry:
        SYNOD_RETURN_IF_ERROR(AddEntry(item));
        continue;
      case RecordKind::kState:
        changed_states_[{item.group, item.key}] = item.state;
        continue;
      case RecordKind::kTrim: {
        SYNOD_ASSIGN_OR_RETURN(const std::uint64_t trim, Trim(item.group));
        changed_trims_[item.group] = std::max(trim, item.key);
        continue;
      }
    }
    return Error(StatusCode::kUnsupported, "the log has a record of the unknown kind ",
                 static_cast<int>(item.kind));
  }
  last_write_ = written.last_write;
  unflushed_records_ += written.items.size();
  unflushed_bytes_ += written.bytes;
  return Status::Ok();
}

Status Index::AddEntry(const IndexItem& item) {
  const Key key{item.group, item.key / kPageEntries};
  auto page = changed_pages_.find(key);
  if (page == changed_pages_.end()) {
    SYNOD_ASSIGN_OR_RETURN(const Page stored, PageOf(item.group, item.key));
    page = changed_pages_.emplace(key, stored).first;
  }
  page->second[item.key % kPageEntries] = item.place;
  return Status::Ok();
}

Status Index::Flush() {
  if (unflushed_records_ == 0) return Status::Ok();
  IndexStore::Batch batch;
  for (const auto& [key, page] : changed_pages_) {
    std::string& row = batch[RowKey(kPageTag, {key.first.value(), key.second})].emplace();
    for (const Place& place : page) PutPlace(row, place);
  }
  for (auto& [key, state] : changed_states_) {
    batch[RowKey(kStateTag, {key.first.value(), key.second})] = std::move(state);
  }
  for (const auto& [group, trim] : std::exchange(changed_trims_, {})) {
    PutVarint(batch[RowKey(kTrimTag, {group.value()})].emplace(), trim);
  }
  if (batches_ == 0) batch[RowKey(kIdentityTag)] = Identity(salt_);
  batch[RowKey(kMarkerTag, {batches_})] = std::nullopt;
  std::string& marker = batch[RowKey(kMarkerTag, {++batches_})].emplace();
  PutVarint(marker, batches_);
  PutPlace(marker, last_write_);

  changed_pages_.clear();
  changed_states_.clear();
  unflushed_records_ = 0;
  unflushed_bytes_ = 0;
  return store_->Write(batch);
}

Result<Index::Page> Index::PageOf(GroupId group, std::uint64_t instance) {
  const std::uint64_t number = instance / kPageEntries;
  const auto changed = changed_pages_.find({group, number});
  if (changed != changed_pages_.end()) return changed->second;
  SYNOD_ASSIGN_OR_RETURN(const auto row, store_->Get(RowKey(kPageTag, {group.value(), number})));
  Page page;
  if (!row) return page;
  Decoder in(*row);
  for (Place& place : page) place = TakePlace(in);
  if (!in.finished()) return Unusable("has a damaged page");
  return page;
}

Result<std::optional<std::string>> Index::State(GroupId group, std::uint64_t key) {
  const auto changed = changed_states_.find({group, key});
  if (changed != changed_states_.end()) return changed->second;
  return store_->Get(RowKey(kStateTag, {group.value(), key}));
}

Result<std::uint64_t> Index::Trim(GroupId group) {
  const auto changed = changed_trims_.find(group);
  if (changed != changed_trims_.end()) return changed->second;
  SYNOD_ASSIGN_OR_RETURN(const auto row, store_->Get(RowKey(kTrimTag, {group.value()})));
  return row ? Decoder(*row).Varint() : 0;
}

}  // namespace synod::storage
