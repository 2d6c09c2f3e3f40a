#include "node/control/local_directory.h"

#include <vector>

namespace synod {

LocalDirectory::LocalDirectory(NodeResources& node, Recovery& recovery, Log& log,
                               const QuorumIndex& quorums, Function<void(Task)> post)
    : node_(node),
      log_(log),
      post_(std::move(post)),
      identity_(std::move(recovery.identity)),
      cluster_{.log_was_set_aside = recovery.was_set_aside},
      memory_(std::move(recovery.sightings), node.options.lease),
      guard_(std::move(recovery.directory), identity_, node.options, quorums, node.reporter,
             node.runtime.clock.Now()),
      stamper_(guard_.lineage(), Duration(node.options.lease) / 10),
      keeper_({node.runtime, node.reporter, identity_, guard_, stamper_, memory_, log},
              std::move(recovery.set_aside), [this](Task task) { post_(std::move(task)); }),
      founded_(!identity_.roster.empty()),
      alone_(IsAlone(node.options, identity_)) {
  NoteCluster();
  PublishStanding();
}

void LocalDirectory::ReportOldCopy(std::string why) {
  post_([this, why = std::move(why)] { guard_.MarkOldCopy(why); });
}

void LocalDirectory::ReportFork(std::string why) {
  post_([this, why = std::move(why)] { guard_.MarkForked(why); });
}

bool LocalDirectory::Advance(const ClusterRoster& roster, Time now) {
  if (!keeper_.Advance(roster, now)) return false;
  NoteCluster();
  return true;
}

// Calls wait while a directory is only unconfirmed. Otherwise they had better try another node.
bool LocalDirectory::PublishStanding() {
  if (std::exchange(published_standing_, guard_.standing()) == guard_.standing()) return false;
  const bool forked = guard_.standing() == DirectoryGuard::Standing::kForked;
  node_.disk.SetDirectoryRefusal(
      guard_.may_answer() ? Status::Ok()
                          : Status(forked ? StatusCode::kGroupStopped : StatusCode::kNotMember,
                                   guard_.Describe().message()));
  return true;
}

bool LocalDirectory::StoreIdentity() {
  alone_ = IsAlone(node_.options, identity_);
  std::vector<Record> records{IdentityRecord(identity_)};
  const bool just_founded = !identity_.roster.empty() && !std::exchange(founded_, true);
  if (just_founded) NoteCluster();
  if (just_founded && cluster_.founder) guard_.OnFounded(node_.runtime.clock.WallTime());
  if (std::optional<Record> lineage = guard_.TakeChange()) records.push_back(*std::move(lineage));
  log_.Append(std::move(records), /*sync=*/true);
  return just_founded;
}

void LocalDirectory::EndRound() {
  if (on_founded_ && founded_) std::exchange(on_founded_, nullptr)();
}

void LocalDirectory::NoteCluster() {
  cluster_.id = ClusterIdOf(identity_.roster);
  cluster_.former_ids = identity_.former_clusters;
  cluster_.founder = FoundersOf(identity_).Seats(identity_.node, identity_.directory);
}

}  // namespace synod
