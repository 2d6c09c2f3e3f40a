#include "sim/rot.h"

#include <algorithm>

#include "base/coding.h"
#include "storage/file_names.h"

namespace synod::sim {
namespace {

constexpr std::uint64_t kSectorBytes = 512;

// A write that may still fail is cut off, and the summary in it too. Damage to the last writes
// before a crash cannot be told from a torn end.
bool HasLastingSummary(const DiskView& view, std::size_t index, bool at_rest) {
  const DiskView::Write& write = view.writes[index];
  return write.last_of_closed || (write.summarized && (at_rest || index + 2 < view.writes.size()));
}

}  // namespace

bool Rot::KeepsSoundMajority(GroupId group, NodeId also_hit) {
  const std::vector<NodeId>& voters = cluster_.checker().LatestMembers(group).voters;
  const auto sound = std::ranges::count_if(
      voters, [&](NodeId voter) { return voter != also_hit && !hit_[group].contains(voter); });
  return 2 * static_cast<std::size_t>(sound) > voters.size();
}

// A vote of a lower ballot would not settle the instance, even with the same value.
bool Rot::HasOtherCopy(NodeId node, const Slot& slot, const DiskView::Entry& entry,
                       const std::map<NodeId, DiskView>& views) {
  const std::string chosen(4, '\0');
  return std::ranges::any_of(views, [&](const auto& other) {
    const auto& [id, view] = other;
    if (id == node) return false;
    const auto trim = view.trims.find(slot.first);
    if (trim != view.trims.end() && trim->second >= slot.second) return true;
    const auto copy = view.entries.find(slot);
    return copy != view.entries.end() && !copy->second.damaged &&
           copy->second.at >= view.unseen_before && copy->second.digest == entry.digest &&
           copy->second.at < view.writes.back().place.start &&
           (copy->second.ballot == entry.ballot || copy->second.ballot == chosen ||
            entry.ballot == chosen);
  });
}

void Rot::DamageLog(Host& host, bool recklessly) {
  std::map<NodeId, DiskView> views;
  for (const NodeId id : cluster_.nodes()) views[id] = ViewLog(cluster_[id].files());
  const DiskView& view = views[host.id()];
  if (view.writes.empty()) return;
  // The latest writes hold the votes and promises that count.
  const std::size_t span =
      std::min(view.writes.size(), random_.OneOf<std::size_t>({4, 12, 100'000}));
  const std::size_t index = view.writes.size() - 1 - random_.Below(span);
  const DiskView::Write& write = view.writes[index];
  if (!HasLastingSummary(view, index, /*at_rest=*/!host.up())) return;

  storage::Place place = write.place;
  if (!write.contents.items.empty() && random_.Chance(0.7)) {
    place = random_.OneOf(write.contents.items).place;
  }
  std::uint64_t from = place.start.offset + random_.Below(place.size);
  const bool whole_sector = random_.Chance(0.25);
  const std::uint64_t size = whole_sector ? kSectorBytes : 1;
  from -= from % size;
  if (from < write.summary_end && !write.follows_whole) return;

  std::vector<std::pair<GroupId, bool>> groups;  // With whether each keeps a good copy.
  for (const storage::IndexItem& item : write.contents.items) {
    const bool touched = item.place.start.offset < from + size && from < item.place.end().offset;
    if (!touched || item.kind != RecordKind::kEntry) continue;
    const Slot slot{item.group, item.key};
    const DiskView::Entry& live = view.entries.at(slot);
    const auto trim = view.trims.find(item.group);
    // A power cut may yet take the entry that has replaced this one.
    if (live.at != item.place.start && live.at >= view.writes[view.writes.size() - 2].place.start)
      return;
    if (live.at != item.place.start || (trim != view.trims.end() && trim->second >= item.key))
      continue;

    const bool copied =
        HasOtherCopy(host.id(), slot, live, views) &&
        (!state_hit_.contains(item.group) || KeepsSoundMajority(item.group, host.id()));
    if (!copied && !recklessly) return;
    cluster_.world().Print("node ", host.id(), " may lose instance ", item.key, " of group ",
                           item.group);
    groups.emplace_back(item.group, copied);
  }
  for (const auto& [group, copied] : groups) {
    hit_[group].insert(host.id());
    cluster_.checker().AllowRebuild(host.id(), group);
    if (!copied) cluster_.checker().AllowStall(group);
    cluster_.world().Count(copied ? "fault: value damaged" : "fault: only copy of a value damaged");
  }
  any_ = true;
  cluster_.world().Count("fault: log damaged");
  if (!whole_sector) return host.FlipBit(write.path, from, 1);
  cluster_.world().Print("node ", host.id(), " has a sector zeroed in ", write.path, " at ", from);
  std::string bytes = host.files().Contents(write.path);
  host.files().SetContents(write.path, bytes.replace(from, size, size, '\0'));
}

void Rot::DamageManifest(Host& host) {
  test::SimFileSystem& files = host.files();
  const std::string main = Text("data/", storage::kManifestName);
  const std::string copy = Text("data/", storage::kManifestCopyName);
  if (!files.Exists(main) || !files.Exists(copy)) return;
  const std::string bytes = files.Contents(main);
  const std::string framed = Text(RawBytes(static_cast<std::uint32_t>(bytes.size())), bytes);
  if (!files.Contents(copy).starts_with(framed)) return;
  const bool hits_main = random_.Chance(0.7);
  const std::string& spared = hits_main ? copy : main;
  const std::string& hit = hits_main ? main : copy;
  files.SetContents(spared, files.Contents(spared));  // A failed sync may have left it only cached.
  random_.Chance(0.3) ? files.Erase(hit) : host.FlipBit(hit, 0, bytes.size());
  cluster_.world().Print("node ", host.id(), " has lost ", hit);
  cluster_.world().Count("fault: manifest damaged");
}

void Rot::DamageIndex(Host& host) {
  const std::vector<std::string> names = host.files().Names("data/index");
  if (names.empty()) return;
  const std::string path = "data/index/" + names.front();
  const std::size_t size = host.files().Contents(path).size();
  if (!host.up() && random_.Chance(0.6)) {
    cluster_.world().Print("node ", host.id(), " loses its index");
    host.files().Erase("data/index");
  } else if (size > 0) {
    host.FlipBit(path, 0, size);
  }
  cluster_.world().Count("fault: index damaged");
}

// A state is a copy of all that its log has trimmed, and of no use without the log that follows.
void Rot::DamageState(Host& host, bool recklessly) {
  const auto is_safe = [&](GroupId group) { return KeepsSoundMajority(group, host.id()); };
  if (!recklessly && !std::ranges::all_of(cluster_.checker().groups(), is_safe)) return;
  const bool machine = random_.Chance(0.5);
  const bool loses = random_.Chance(0.5);
  // Without snapshots, only the log can stand in for a machine's data, and only for data that is
  // gone.
  const bool no_snapshots = !cluster_.config().HasSnapshots(GroupId{0});
  const bool only_lost = loses && !host.up();
  if (machine && no_snapshots && !only_lost && !recklessly) return;
  const std::optional<GroupId> group =
      machine ? host.HarmMachine(loses ? Host::Harm::kLost : Host::Harm::kDamaged)
              : host.DamageCheckpoint();
  if (!group) return;
  any_ = true;
  if (!is_safe(*group) || (machine && !only_lost && !cluster_.config().HasSnapshots(*group))) {
    cluster_.checker().AllowStall(*group);
  }
  hit_[*group].insert(host.id());
  state_hit_.insert(*group);
}

void Rot::Wreck(Host& host) {
  const DiskView view = ViewLog(host.files());
  if (view.writes.size() < 4) return;
  for (const GroupId group : cluster_.checker().groups())
    cluster_.checker().AllowRebuild(host.id(), group);
  cluster_.checker().OnDamage(host.id());
  cluster_.world().Count("fault: log wrecked");
  const std::size_t first = random_.Below(view.writes.size() - 3);
  const std::string& path = view.writes[first].path;
  const std::uint64_t kind = random_.Below(4);
  cluster_.world().Print("node ", host.id(), " has its log wrecked, in way ", kind, ", at ", path);
  if (kind == 0) return host.RuinLog();
  if (kind == 1) return host.files().Erase(path);
  if (kind == 2) return host.files().SetContents(path, "");
  // Several writes in a row, though not the end of the log.
  const std::size_t end = std::min(first + 1 + random_.Below(6), view.writes.size() - 2);
  for (std::size_t index = first; index < end; ++index) {
    const DiskView::Write& write = view.writes[index];
    std::string bytes = host.files().Contents(write.path);
    bytes.replace(write.place.start.offset, write.place.size, write.place.size, '\x5a');
    host.files().SetContents(write.path, bytes);
  }
}

}  // namespace synod::sim
