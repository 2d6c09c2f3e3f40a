#include "storage/index/index.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"
#include "base/trim.h"
#include "storage/segments/summary.h"

namespace synod::storage {
namespace {

// The first byte of a key.
constexpr char kIdentityTag = 'i';
constexpr char kLiveTag = 'l';
constexpr char kMarkerTag = 'm';
constexpr char kPageTag = 'p';
constexpr char kStateTag = 's';
constexpr char kTrimTag = 't';
constexpr char kShareTag = 'u';

constexpr std::uint32_t kIndexVersion = 2;
constexpr std::uint64_t kHighest = std::numeric_limits<std::uint64_t>::max();
constexpr std::uint64_t kPageEntries = PageRow::kEntries;

std::string Identity(std::uint64_t salt) { return Text(RawBytes(kIndexVersion), RawBytes(salt)); }

std::uint64_t& BytesOf(RecordKind kind, ShareRow& share) {
  return kind == RecordKind::kEntry ? share.entry_bytes : share.other_bytes;
}

void Offer(std::uint64_t segment, IndexItem item, Selection& selection) {
  if (item.place.start.segment != segment || selection.full()) return;
  selection.bytes += item.place.size;
  selection.items.push_back(std::move(item));
}

}  // namespace

Index::Index(std::unique_ptr<IndexStore> store, std::uint64_t salt)
    : store_(std::move(store)),
      salt_(salt),
      pages_(store_.get(), kPageTag),
      states_(store_.get(), kStateTag),
      trims_(store_.get(), kTrimTag),
      shares_(store_.get(), kShareTag),
      live_(store_.get(), kLiveTag) {}

// Batch n puts marker n and deletes marker n - 1, and only batch 1 puts the identity. So a store
// that has exactly its first n batches has the identity and one marker, and any other has not.
Result<Index> Index::Open(std::unique_ptr<IndexStore> store, std::uint64_t salt) {
  if (!store) return Index(nullptr, salt);
  SYNOD_ASSIGN_OR_RETURN(const auto identity, store->Get(RowKey(kIdentityTag)));
  SYNOD_ASSIGN_OR_RETURN(const auto markers,
                         store->Scan(RowKey(kMarkerTag), RowKey(kMarkerTag + 1), 2));
  Index index(std::move(store), salt);
  if (!identity && markers.empty()) return index;
  if (!identity || markers.size() != 1) return Unusable("has lost some of its updates");
  if (*identity != Identity(salt)) return Unusable("belongs to another log or format");
  Decoder marker(markers.begin()->second);
  index.batches_ = marker.Varint();
  index.last_write_ = TakePlace(marker);
  if (!marker.finished()) return Unusable("has a damaged marker");
  const auto load = [&](std::uint64_t segment, const LiveRow& live) {
    index.live_bytes_[segment] = live.bytes;
    return true;
  };
  SYNOD_RETURN_IF_ERROR(index.live_.ForEach(0, 0, kHighest, load));
  SYNOD_RETURN_IF_ERROR(index.ForgetSummary());
  return index;
}

// Release 1.0 indexes summaries as a state. This release never replaces that state, so it would
// seem to be live even in a segment that 1.0 has freed.
Status Index::ForgetSummary() {
  SYNOD_ASSIGN_OR_RETURN(StateRow summary, states_.Get(kSummaryGroup.value(), 0));
  if (summary.empty()) return Status::Ok();
  states_.Erase(kSummaryGroup.value(), 0);
  ++unflushed_records_;
  return Release(RecordKind::kState, kSummaryGroup, summary.place);
}

Status Index::Add(const Written& written) {
  for (const IndexItem& item : written.items) SYNOD_RETURN_IF_ERROR(AddItem(item));
  last_write_ = written.last_write;
  unflushed_records_ += written.items.size();
  unflushed_bytes_ += written.bytes;
  return Status::Ok();
}

Status Index::AddItem(const IndexItem& item) {
  switch (item.kind) {
    case RecordKind::kEntry:
      return AddEntry(item);
    case RecordKind::kState: {
      if (item.group == kSummaryGroup) return Status::Ok();  // Release 1.0 has copied it forward.
      SYNOD_ASSIGN_OR_RETURN(StateRow* const state, states_.Edit(item.group.value(), item.key));
      state->meta = item.meta;
      return Replace(state->place, item);
    }
    case RecordKind::kTrim:
      return AddTrim(item);
  }
  return Error(StatusCode::kUnsupported, "the log has a record of the unknown kind ",
               static_cast<int>(item.kind));
}

Status Index::AddEntry(const IndexItem& item) {
  SYNOD_ASSIGN_OR_RETURN(const TrimRow trim, Trim(item.group));
  if (trim.covers(item.key)) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(PageRow* const page,
                         pages_.Edit(item.group.value(), item.key / kPageEntries));
  return Replace(page->places[item.key % kPageEntries], item);
}

Status Index::AddTrim(const IndexItem& item) {
  const std::uint64_t group = item.group.value();
  SYNOD_ASSIGN_OR_RETURN(const TrimRow old, Trim(item.group));
  if (item.key < old.through) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(TrimRow* const trim, trims_.Edit(group, 0));
  SYNOD_RETURN_IF_ERROR(Replace(trim->place, item));
  trim->through = item.key;
  CacheTrim(item.group, *trim);

  const auto drop = [&](std::uint64_t number, PageRow page) -> Result<bool> {
    for (std::uint64_t slot = 0; slot < kPageEntries; ++slot) {
      if (number * kPageEntries + slot > item.key) break;
      SYNOD_RETURN_IF_ERROR(Release(RecordKind::kEntry, item.group, page.places[slot]));
    }
    pages_.Erase(group, number);
    if (page.empty()) return true;
    SYNOD_ASSIGN_OR_RETURN(PageRow* const rest, pages_.Edit(group, number));
    *rest = page;
    return true;
  };
  return pages_.ForEach(group, old.through / kPageEntries, item.key / kPageEntries, drop);
}

Status Index::Replace(Place& place, const IndexItem& item) {
  SYNOD_RETURN_IF_ERROR(Release(item.kind, item.group, place));
  place = item.place;
  const std::uint64_t segment = place.start.segment;
  SYNOD_ASSIGN_OR_RETURN(ShareRow* const share, shares_.Edit(segment, item.group.value()));
  if (item.kind == RecordKind::kEntry) {
    share->first = share->entry_bytes == 0 ? item.key : std::min(share->first, item.key);
    share->last = share->entry_bytes == 0 ? item.key : std::max(share->last, item.key);
  }
  BytesOf(item.kind, *share) += place.size;
  return SetLiveBytes(segment, live_bytes_[segment] + place.size);
}

Status Index::Release(RecordKind kind, GroupId group, Place& place) {
  if (place.size == 0) return Status::Ok();
  const auto [start, size] = std::exchange(place, {});
  SYNOD_ASSIGN_OR_RETURN(ShareRow* const share, shares_.Edit(start.segment, group.value()));
  const std::uint64_t live = live_bytes_[start.segment];
  if (std::min(BytesOf(kind, *share), live) < size) return Unusable("has miscounted a segment");
  BytesOf(kind, *share) -= size;
  return SetLiveBytes(start.segment, live - size);
}

Status Index::SetLiveBytes(std::uint64_t segment, std::uint64_t bytes) {
  SYNOD_ASSIGN_OR_RETURN(LiveRow* const live, live_.Edit(0, segment));
  live->bytes = live_bytes_[segment] = bytes;
  if (bytes == 0) live_bytes_.erase(segment);
  return Status::Ok();
}

Status Index::Flush() {
  if (unflushed_records_ == 0) return Status::Ok();
  SYNOD_CHECK(has_store());
  const auto for_each_table = [this](const auto& use) {
    use(pages_), use(states_), use(trims_), use(shares_), use(live_);
  };
  IndexStore::Batch batch;
  for_each_table([&](const auto& table) { table.PutChanges(batch); });
  if (batches_ == 0) batch[RowKey(kIdentityTag)] = Identity(salt_);
  batch[RowKey(kMarkerTag, {batches_})] = std::nullopt;
  std::string& marker = batch[RowKey(kMarkerTag, {++batches_})].emplace();
  PutVarint(marker, batches_);
  PutPlace(marker, last_write_);
  SYNOD_RETURN_IF_ERROR(store_->Write(batch));

  for_each_table([](auto& table) { table.ForgetChanges(); });
  unflushed_records_ = 0;
  unflushed_bytes_ = 0;
  return Status::Ok();
}

Result<PageRow> Index::PageOf(GroupId group, std::uint64_t instance) const {
  return pages_.Get(group.value(), instance / kPageEntries);
}

Result<std::optional<std::string>> Index::State(GroupId group, std::uint64_t key) const {
  SYNOD_ASSIGN_OR_RETURN(StateRow state, states_.Get(group.value(), key));
  return state.empty() ? std::nullopt : std::optional(std::move(state.meta));
}

Result<TrimRow> Index::Trim(GroupId group) {
  const auto known = known_trims_.find(group);
  if (known != known_trims_.end()) return known->second;
  SYNOD_ASSIGN_OR_RETURN(const TrimRow trim, trims_.Get(group.value(), 0));
  CacheTrim(group, trim);
  return trim;
}

// Destroyed groups get no more entries, and would make the cache grow for ever.
void Index::CacheTrim(GroupId group, const TrimRow& trim) {
  if (trim.through < kFinalTrim) {
    known_trims_[group] = trim;
  } else {
    known_trims_.erase(group);
  }
}

Result<std::map<GroupId, std::uint64_t>> Index::Pins(
    const std::vector<std::uint64_t>& segments) const {
  std::map<GroupId, std::uint64_t> pins;
  const auto add = [&](std::uint64_t group, const ShareRow& share) {
    if (share.entry_bytes == 0) return true;
    std::uint64_t& through = pins[GroupId(group)];
    through = std::max(through, share.last);
    return true;
  };
  for (const std::uint64_t segment : segments) {
    SYNOD_RETURN_IF_ERROR(shares_.ForEach(segment, 0, kHighest, add));
  }
  return pins;
}

Status Index::Select(std::uint64_t segment, const PausedShares& paused, Selection& selection) {
  const auto select = [&](std::uint64_t group, const ShareRow& share) -> Result<bool> {
    if (paused.contains({segment, GroupId(group)})) return true;
    if (share.other_bytes != 0) {
      SYNOD_RETURN_IF_ERROR(SelectOthers(segment, GroupId(group), selection));
    }
    if (share.entry_bytes != 0) {
      SYNOD_RETURN_IF_ERROR(SelectEntries(segment, GroupId(group), share, selection));
    }
    return !selection.full();
  };
  return shares_.ForEach(segment, 0, kHighest, select);
}

Status Index::SelectEntries(std::uint64_t segment, GroupId group, const ShareRow& share,
                            Selection& selection) {
  const std::size_t earlier_items = selection.items.size();
  const std::uint64_t all_found = selection.bytes + share.entry_bytes;
  const auto select = [&](std::uint64_t number, const PageRow& page) {
    for (std::uint64_t slot = 0; slot < kPageEntries; ++slot) {
      const std::uint64_t instance = number * kPageEntries + slot;
      Offer(segment, {RecordKind::kEntry, group, instance, page.places[slot], {}}, selection);
    }
    return !selection.full() && selection.bytes < all_found;
  };
  SYNOD_RETURN_IF_ERROR(
      pages_.ForEach(group.value(), share.first / kPageEntries, share.last / kPageEntries, select));
  if (selection.items.size() == earlier_items) return Status::Ok();
  // The next search need not pass over the same pages.
  SYNOD_ASSIGN_OR_RETURN(ShareRow* const narrowed, shares_.Edit(segment, group.value()));
  narrowed->first = selection.items[earlier_items].key;
  return Status::Ok();
}

Status Index::SelectOthers(std::uint64_t segment, GroupId group, Selection& selection) {
  SYNOD_ASSIGN_OR_RETURN(const TrimRow trim, Trim(group));
  Offer(segment, {RecordKind::kTrim, group, trim.through, trim.place, {}}, selection);
  return states_.ForEach(group.value(), 0, kHighest, [&](std::uint64_t key, const StateRow& state) {
    Offer(segment, {RecordKind::kState, group, key, state.place, state.meta}, selection);
    return !selection.full();
  });
}

}  // namespace synod::storage
