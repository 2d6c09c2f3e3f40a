#include "node/datadir/recovery.h"

#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "node/datadir/cluster_roster.h"
#include "node/datadir/deferred_log.h"
#include "storage/custom/custom_store.h"
#include "storage/damage.h"
#include "storage/file_names.h"

namespace synod {
namespace {

using LogOpener = Function<Result<std::unique_ptr<Log>>()>;

// The identity is checked first, so that a start with the wrong options gives nothing up.
Status ClaimLog(const Options& options, FileSystem& files, std::uint64_t random,
                Recovery& recovery) {
  Log& log = *recovery.log;
  SYNOD_ASSIGN_OR_RETURN(recovery.identity, ClaimIdentity(log, options, random));
  FoundDirectory& found = recovery.directory;
  SYNOD_ASSIGN_OR_RETURN(found.fingerprint, storage::FingerprintOf(files, options.data_dir));
  SYNOD_ASSIGN_OR_RETURN(found.lineage, ClaimLineage(log, recovery.identity, found.fingerprint));
  if (recovery.identity.roster.empty() && found.lineage.fingerprint != found.fingerprint) {
    // Rare: a directory was copied before it knew a cluster. The original may have voted since.
    found.lineage.directory = recovery.identity.directory = DirectoryId{HashNumber(2, random) | 1};
    found.lineage.fingerprint = found.fingerprint;
    SYNOD_RETURN_IF_ERROR(
        log.Store({IdentityRecord(recovery.identity), LineageRecord(found.lineage)}));
  }
  SYNOD_ASSIGN_OR_RETURN(recovery.sightings, LoadSightings(log));
  return Status::Ok();
}

Status ReadLog(const Options& options, FileSystem& files, std::uint64_t random,
               const std::optional<std::string>& damage, Recovery& recovery) {
  SYNOD_RETURN_IF_ERROR(ClaimLog(options, files, random, recovery));
  if (damage) return Error(StatusCode::kCorruption, "an earlier start found damage: ", *damage);
  SYNOD_ASSIGN_OR_RETURN(recovery.groups, RecoverGroups(*recovery.log, options.group_count, files,
                                                        CheckpointDirectory(options.data_dir)));
  // A founder holds every fixed group from the start, and so does a node that may become one.
  const Identity& identity = recovery.identity;
  const bool founder = identity.roster.empty()
                           ? !options.join
                           : FoundersOf(identity).Seats(identity.node, identity.directory);
  if (!founder) std::erase_if(recovery.groups, [](const StoredGroup& one) { return !one.used(); });
  SYNOD_ASSIGN_OR_RETURN(recovery.roster, LoadRoster(*recovery.log));
  return Status::Ok();
}

Result<Recovery> StandIn(const Options& options, FileSystem& files, std::uint64_t random,
                         const Reporter& reporter, const Status& why, LogOpener open_log) {
  auto log = std::make_unique<DeferredLog>();
  DeferredLog& deferred = *log;
  Recovery recovery{.log = std::move(log), .was_set_aside = true};
  SYNOD_ASSIGN_OR_RETURN(storage::LockedDirectory locked,
                         storage::LockDirectory(files, options.data_dir));
  recovery.lock = std::make_shared<std::unique_ptr<File>>(std::move(locked.lock));
  SYNOD_RETURN_IF_ERROR(ClaimLog(options, files, random, recovery));
  recovery.directory.unreadable = why;
  for (std::uint64_t group = 0; !options.join && group < options.group_count; ++group) {
    recovery.groups.push_back({GroupId{group}});
  }
  recovery.set_aside = [&options, &files, &reporter, &deferred, why, lock = recovery.lock,
                        open_log = std::move(open_log), moved = false]() mutable -> Status {
    lock->reset();
    if (!moved) {
      SYNOD_ASSIGN_OR_RETURN(const std::string place,
                             SetAside(files, options.data_dir, {kCheckpointsName}, why.message()));
      // Rare: a damaged log has been set aside.
      moved = true;
      reporter.Error("the peers can do without the damaged log, so it has been moved to ", place,
                     ". This node does not vote until it is readmitted");
    }
    SYNOD_ASSIGN_OR_RETURN(std::unique_ptr<Log> fresh, open_log());
    SYNOD_RETURN_IF_ERROR(
        RecoverGroups(*fresh, options.group_count, files, CheckpointDirectory(options.data_dir))
            .status());
    return deferred.Attach(std::move(fresh));
  };
  return recovery;
}

}  // namespace

std::string CheckpointDirectory(const std::string& data_dir) {
  return Text(data_dir, "/", kCheckpointsName);
}

bool IsAlone(const Options& options, const Identity& identity) {
  return options.members.size() == 1 && identity.addresses.empty();
}

std::optional<std::string> WhyNotSetAside(const Options& options, FileSystem& files) {
  if (options.log_storage && !storage::HoldsCustomStorage(files, options.data_dir)) {
    return Text("The log storage is not in ", options.data_dir,
                ", so it cannot be set aside. Move both away, and the node starts as a wiped one");
  }
  if (!options.auto_readmit) {
    return Text("The log is not set aside while auto_readmit is off. Move ", options.data_dir,
                " away, and the node starts as a wiped one");
  }
  return std::nullopt;
}

Result<Recovery> Recover(const Options& options, FileSystem& files, std::uint64_t random,
                         const Reporter& reporter,
                         Function<Result<std::unique_ptr<Log>>()> open_log) {
  SYNOD_ASSIGN_OR_RETURN(const DamageReport damage,
                         InspectDamage(files, options.data_dir, {kCheckpointsName}));
  Recovery recovery{.may_found = !options.join && !damage.set_aside_before,
                    .was_set_aside = damage.set_aside_before};
  Result<std::unique_ptr<Log>> log = open_log();
  Status why = log.status();
  if (log.ok()) {
    recovery.log = std::move(log).value();
    why = ReadLog(options, files, random, damage.marked, recovery);
    if (why.ok()) return recovery;
    static_cast<void>(recovery.log->Close());  // The first error is the one to report.
  }
  // Only a node that knew of others leaves a mark.
  const bool alone = !damage.marked && IsAlone(options, recovery.identity);
  if (why.code() != StatusCode::kCorruption || alone) return why;
  if (const std::optional<std::string> obstacle = WhyNotSetAside(options, files)) {
    return Error(StatusCode::kCorruption, why.message(), ". ", *obstacle);
  }
  return StandIn(options, files, HashNumber(1, random), reporter, why, std::move(open_log));
}

}  // namespace synod
