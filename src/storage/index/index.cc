#include "storage/index/index.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/check.h"
#include "base/coding.h"
#include "base/text.h"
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

// A flush costs some rows for each group, so the more groups have written, the more log it covers.
constexpr std::uint64_t kFlushBytesPerGroup = std::uint64_t{8} << 10;
constexpr std::uint64_t kLeastFlushBytes = std::uint64_t{16} << 20;
constexpr std::uint64_t kMostFlushBytes = std::uint64_t{64} << 20;
constexpr std::size_t kMostFlushGroups = 12'288;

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
  dirty_ = true;
  return Release(RecordKind::kState, kSummaryGroup, summary.place);
}

Status Index::Add(const Written& written) {
  for (const IndexItem& item : written.items) SYNOD_RETURN_IF_ERROR(AddItem(item));
  last_write_ = written.last_write;
  dirty_ |= !written.items.empty();
  unflushed_bytes_ += written.bytes;
  return Status::Ok();
}

bool Index::WantsFlush(std::uint64_t segment_bytes) const {
  const std::uint64_t bytes =
      std::clamp(unflushed_groups_ * kFlushBytesPerGroup, kLeastFlushBytes, kMostFlushBytes);
  return left_segment_ || unflushed_groups_ >= kMostFlushGroups ||
         unflushed_bytes_ >= std::min(bytes, segment_bytes);
}

Status Index::AddItem(const IndexItem& item) {
  if (!staged_.empty() && item.place.start.segment != staged_.segment()) {
    left_segment_ = true;
    SYNOD_RETURN_IF_ERROR(SettleAll());
  }
  switch (item.kind) {
    case RecordKind::kState:
      if (item.group == kSummaryGroup) return Status::Ok();  // Release 1.0 has copied it forward.
      [[fallthrough]];
    case RecordKind::kEntry:
      if (staged_.Add(item)) ++unflushed_groups_;
      return Status::Ok();
    case RecordKind::kTrim:
      return AddTrim(item);
  }
  return Error(StatusCode::kUnsupported, "the log has a record of the unknown kind ",
               static_cast<int>(item.kind));
}

// In the order of the rows, which suits the store's cache.
Status Index::SettleAll() {
  for (const GroupId group : staged_.SortedGroups()) SYNOD_RETURN_IF_ERROR(Settle(group));
  return Status::Ok();
}

Status Index::Settle(GroupId group) {
  std::optional<StagedRecords::OfGroup> staged = staged_.Take(group);
  if (!staged) return Status::Ok();
  for (const auto& [key, item] : staged->states) {
    SYNOD_ASSIGN_OR_RETURN(StateRow* const state, states_.Edit(group.value(), key));
    state->meta = item.meta;
    SYNOD_RETURN_IF_ERROR(Replace(state->place, item));
  }
  return staged->entries.empty() ? Status::Ok() : AddEntries(group, std::move(staged->entries));
}

// All count as live first, since one may replace another among them.
Status Index::AddEntries(GroupId group, std::vector<StagedRecords::Entry> entries) {
  SYNOD_ASSIGN_OR_RETURN(const TrimRow trim, Trim(group));
  std::erase_if(entries, [&](const auto& entry) { return trim.covers(entry.instance); });
  if (entries.empty()) return Status::Ok();

  const std::uint64_t segment = staged_.segment();
  SYNOD_ASSIGN_OR_RETURN(ShareRow* const share, shares_.Edit(segment, group.value()));
  if (share->entry_bytes == 0) share->first = share->last = entries.front().instance;
  std::uint64_t bytes = 0;
  for (const StagedRecords::Entry& entry : entries) {
    share->first = std::min(share->first, entry.instance);
    share->last = std::max(share->last, entry.instance);
    bytes += entry.size;
  }
  share->entry_bytes += bytes;
  SYNOD_RETURN_IF_ERROR(SetLiveBytes(segment, live_bytes_[segment] + bytes));

  PageRow* page = nullptr;
  std::uint64_t number = 0;
  for (const auto& [instance, offset, size] : entries) {
    if (page == nullptr || instance / kPageEntries != number) {
      number = instance / kPageEntries;
      SYNOD_ASSIGN_OR_RETURN(page, pages_.Edit(group.value(), number));
    }
    Place& place = page->Edit(instance % kPageEntries);
    SYNOD_RETURN_IF_ERROR(Release(RecordKind::kEntry, group, place));
    place = {{segment, offset}, size};
  }
  return Status::Ok();
}

Status Index::AddTrim(const IndexItem& item) {
  SYNOD_RETURN_IF_ERROR(Settle(item.group));
  ++unflushed_groups_;
  const std::uint64_t group = item.group.value();
  SYNOD_ASSIGN_OR_RETURN(const TrimRow old, Trim(item.group));
  if (item.key < old.through) return Status::Ok();
  SYNOD_ASSIGN_OR_RETURN(TrimRow* const trim, trims_.Edit(group, 0));
  SYNOD_RETURN_IF_ERROR(Replace(trim->place, item));
  trim->through = item.key;

  const auto drop = [&](std::uint64_t number, PageRow page) -> Result<bool> {
    for (std::uint64_t slot = 0; slot < kPageEntries; ++slot) {
      if (number * kPageEntries + slot > item.key) break;
      SYNOD_RETURN_IF_ERROR(Release(RecordKind::kEntry, item.group, page.Edit(slot)));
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
  share->other_bytes += place.size;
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
  if (!dirty_) return Status::Ok();
  SYNOD_CHECK(has_store());
  SYNOD_RETURN_IF_ERROR(SettleAll());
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
  dirty_ = left_segment_ = false;
  unflushed_groups_ = 0;
  unflushed_bytes_ = 0;
  return Status::Ok();
}

Result<PageRow> Index::PageOf(GroupId group, std::uint64_t instance) {
  SYNOD_RETURN_IF_ERROR(Settle(group));
  return pages_.Get(group.value(), instance / kPageEntries);
}

Result<std::optional<std::string>> Index::State(GroupId group, std::uint64_t key) {
  SYNOD_RETURN_IF_ERROR(Settle(group));
  SYNOD_ASSIGN_OR_RETURN(StateRow state, states_.Get(group.value(), key));
  return state.empty() ? std::nullopt : std::optional(std::move(state.meta));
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
  if (segment == staged_.segment()) SYNOD_RETURN_IF_ERROR(SettleAll());
  const auto select = [&](std::uint64_t group, const ShareRow& /*unsettled*/) -> Result<bool> {
    if (paused.contains({segment, GroupId(group)})) return true;
    // A copy of a record that a staged one has replaced would bring the old one back.
    SYNOD_RETURN_IF_ERROR(Settle(GroupId(group)));
    SYNOD_ASSIGN_OR_RETURN(const ShareRow share, shares_.Get(segment, group));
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
      Offer(segment, {RecordKind::kEntry, group, instance, page.At(slot), {}}, selection);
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
