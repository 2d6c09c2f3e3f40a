// A host's calls on the whole cluster.
#include <algorithm>
#include <string>
#include <utility>

#include "base/check.h"
#include "group/members/change_plan.h"
#include "node/backup/force_new_cluster.h"
#include "sim/host.h"
#include "support/map_index_store.h"

namespace synod::sim {

template <typename T>
Host::Pending<T> Host::Track(const char* name, const auto& start) {
  SYNOD_CHECK(running());
  auto answer = std::make_shared<std::optional<Result<T>>>();
  start([this, answer, name](Result<T> end) {
    checker_.Require(!answer->has_value(), "a ", name, " has ended twice");
    world_.Count(Text(name, ": ", ToString(end.status().code())));
    world_.Print("the ", name, " on node ", id_, " ends: ", end.status());
    *answer = std::move(end);
  });
  return answer;
}

Host::Pending<ChangeProgress> Host::Decommission(NodeId node, Duration timeout) {
  world_.Print("node ", id_, " decommissions node ", node);
  checker_.OnDecommission(node);
  return Track<ChangeProgress>("decommission", [&](ChangeAllCallback done) {
    api_->DecommissionAsync(node, std::move(done), {timeout});
  });
}

Host::Pending<ChangeProgress> Host::DropLeftGroups(NodeId node, Duration timeout) {
  world_.Print("node ", id_, " has node ", node, " drop the groups that it has left");
  return Track<ChangeProgress>("drop", [&](ChangeAllCallback done) {
    api_->DropLeftGroupsAsync(node, std::move(done), {timeout});
  });
}

Host::Pending<ChangeProgress> Host::Drain(NodeId node, Duration timeout) {
  world_.Print("node ", id_, " drains node ", node);
  return Track<ChangeProgress>(
      "drain", [&](ChangeAllCallback done) { api_->DrainAsync(node, std::move(done), {timeout}); });
}

Host::Pending<ChangeProgress> Host::SetPlacementPaused(bool paused, Duration timeout) {
  world_.Print("node ", id_, paused ? " pauses" : " resumes", " placement");
  return Track<ChangeProgress>("pause of placement", [&](ChangeAllCallback done) {
    paused ? api_->PausePlacementAsync(std::move(done), {timeout})
           : api_->ResumePlacementAsync(std::move(done), {timeout});
  });
}

Host::Pending<ClusterStatus> Host::GetClusterStatus() {
  return Track<ClusterStatus>("cluster status", [&](ClusterStatusCallback done) {
    api_->GetClusterStatusAsync(std::move(done), {5 * config_.lease});
  });
}

Host::Pending<GroupLocation> Host::Locate(GroupId group, Duration timeout) {
  return Track<GroupLocation>("search", [&](LocationCallback done) {
    api_->LocateGroupAsync(group, std::move(done), {timeout});
  });
}

Host::Pending<BackupProgress> Host::Backup(Duration timeout) {
  const std::string directory = Text("backup-", ++backups_);
  world_.Print("node ", id_, " writes ", directory);
  checker_.AllowBackups();
  std::map<GroupId, std::uint64_t> owed;
  for (const GroupId group : checker_.groups()) {
    if (!checker_.IsPromised(group) ||
        checker_.Excuse(WasCreatedOutOfHearing(group), "a group is created out of hearing")) {
      continue;
    }
    owed[group] = checker_.RevealedInstance(group);
  }
  return Track<BackupProgress>("backup", [&](BackupCallback done) {
    api_->BackupAsync(
        directory,
        [this, directory, owed, done = std::move(done)](const Result<BackupProgress>& end) mutable {
          if (end.ok() && files_->powered()) CheckBackup(directory, owed);
          done(end);
        },
        {timeout});
  });
}

// No member of the group has sent this node a heartbeat since there is such a group, other than
// one that has lost its replica with its disk.
bool Host::WasCreatedOutOfHearing(GroupId group) {
  const std::optional<Duration> created = checker_.CreatedBy(group);
  if (!created || Holds(group)) return false;
  const Duration age = world_.now() - *created - config_.lease / 5;
  return std::ranges::none_of(StatusOfNode().peers, [&](const PeerStatus& peer) {
    return synod::Lists(checker_.LatestMembers(group), peer.id) &&
           !checker_.HasForgotten(peer.id, group) &&
           (peer.up || (peer.silent_for && *peer.silent_for * 11 / 10 < age));
  });
}

// On a copy of the disk, which has no faults.
void Host::CheckBackup(const std::string& directory, const std::map<GroupId, std::uint64_t>& owed) {
  const std::unique_ptr<test::SimFileSystem> disk = files_->Copy(CopyKind::kImage, /*seed=*/1);
  const ForceNewClusterOptions options{.files = disk.get(),
                                       .open_index = test::MapIndexOpener(*disk)};
  const Result<Remains> remains = InspectBackup(directory, options);
  const Status restored = ForceNewClusterFromBackup(directory, "restored", id_, options).status();
  checker_.Require(remains.ok() && restored.ok(), "a backup does not restore: ", restored);
  if (!remains.ok()) return;
  for (const auto& [group, instance] : owed) {
    const auto saved = std::ranges::find(remains.value().groups, group, &Remains::Group::id);
    const bool whole =
        saved != remains.value().groups.end() && saved->held && saved->kept_instance >= instance;
    checker_.Require(whole || checker_.IsDoomed(group), "a backup lacks instance ", instance,
                     " of group ", group);
  }
}

}  // namespace synod::sim
