#include "node/peers/directory_keeper.h"

#include <chrono>
#include <optional>
#include <vector>

#include "base/check.h"

namespace synod {

bool DirectoryKeeper::OnSynced(Ticket synced) {
  around_.stamper.OnSynced(synced);
  return around_.memory.OnSynced(synced);
}

bool DirectoryKeeper::Advance(const ClusterRoster& roster, Time now) {
  DirectoryGuard& guard = around_.guard;
  guard.Refresh(now);
  std::vector<Record> records;
  if (guard.MayGiveUp(roster, now)) {
    if (guard.standing() == DirectoryGuard::Standing::kOldCopy) {
      // An old copy keeps its chosen values, which are true. Its votes belong to the id that it
      // gives up.
      Identity& identity = around_.identity;
      // Rare: an old copy takes a new id.
      identity.directory =
          DirectoryId{HashNumber(identity.directory.value(), identity.start.value()) | 1};
      guard.OnRenewed();
      records.push_back(IdentityRecord(identity));
      around_.reporter.Warning(
          "the peers can do without this old copy's votes, so it has taken a new "
          "directory id. This node does not vote until it is readmitted");
    } else if (now >= set_aside_at_) {
      SetAside();
    }
  }
  const bool renewed = !records.empty();
  if (std::optional<Record> lineage = guard.TakeChange()) records.push_back(*std::move(lineage));
  if (!records.empty()) around_.log.Append(std::move(records), /*sync=*/true);

  if (std::optional<PeerMemory::Change> change = around_.memory.TakeChange(now)) {
    around_.memory.OnAppended(around_.log.Append({std::move(change->record)}, change->urgent));
  }
  return renewed;
}

void DirectoryKeeper::SetAside() {
  SYNOD_CHECK(around_.guard.standing() == DirectoryGuard::Standing::kUnreadable);
  set_aside_at_ = kNever;
  around_.runtime.transfers.Post([this] {
    post_([this, moved = set_aside_()] {
      if (moved.ok()) return around_.guard.OnSetAside();
      around_.reporter.Error("setting the damaged log aside failed, and will be retried: ", moved);
      set_aside_at_ = around_.runtime.clock.Now() + std::chrono::seconds(1);
    });
  });
}

void DirectoryKeeper::Store(bool voted, Time now) {
  // No peer may remember a directory that is not trusted: it would take the true one for a copy.
  if (!around_.guard.trusted()) return;
  ProgressStamper& stamper = around_.stamper;
  if (voted) stamper.OnVotes();
  if (std::optional<ProgressStamper::Stamp> stamp = stamper.TakeStamp(now)) {
    stamper.OnStamped(around_.log.Append({std::move(stamp->record)}, stamp->urgent));
  }
}

void DirectoryKeeper::Close() {
  if (auto change = around_.memory.TakeChange(Time{}, /*closing=*/true)) {
    around_.log.Append({std::move(change->record)}, /*sync=*/false);
  }
}

}  // namespace synod
