#include "node/recovery.h"

#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "storage/custom_store.h"
#include "storage/damage.h"

namespace synod {
namespace {

// The identity is checked first, so that a start with the wrong options sets nothing aside.
Status Read(const Options& options, FileSystem& files, std::uint64_t random,
            const std::optional<std::string>& damage, Recovery& recovery) {
  SYNOD_ASSIGN_OR_RETURN(recovery.identity,
                         ClaimIdentity(*recovery.log, options, recovery.may_found, random));
  if (damage) return Error(StatusCode::kCorruption, "an earlier start found damage: ", *damage);
  SYNOD_ASSIGN_OR_RETURN(recovery.groups, RecoverGroups(*recovery.log, options.group_count, files,
                                                        CheckpointDirectory(options.data_dir)));
  return Status::Ok();
}

}  // namespace

std::string CheckpointDirectory(const std::string& data_dir) {
  return Text(data_dir, "/", kCheckpointsName);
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
  const auto attempt = [&](const DamageReport& damage) -> Result<Recovery> {
    Recovery recovery{.may_found = !options.join && !damage.set_aside_before};
    SYNOD_ASSIGN_OR_RETURN(recovery.log, open_log());
    Status read = Read(options, files, random, damage.marked, recovery);
    if (read.ok()) return recovery;
    static_cast<void>(recovery.log->Close());  // The first error is the one to report.
    return read;
  };
  SYNOD_ASSIGN_OR_RETURN(const DamageReport damage,
                         InspectDamage(files, options.data_dir, {kCheckpointsName}));
  // A mark shows that there are other copies. Without one, a node that lists no other may be alone.
  const bool alone = options.members.size() == 1 && !damage.marked;
  Result<Recovery> first = attempt(damage);
  const Status& why = first.status();
  if (why.code() != StatusCode::kCorruption || alone) return first;
  if (const std::optional<std::string> obstacle = WhyNotSetAside(options, files)) {
    return Error(StatusCode::kCorruption, why.message(), ". ", *obstacle);
  }
  SYNOD_ASSIGN_OR_RETURN(const std::string place,
                         SetAside(files, options.data_dir, {kCheckpointsName}, why.message()));
  reporter.Error("the log is damaged and has been moved to ", place,
                 ". This node starts empty, and does not vote until it is readmitted: ", why);
  // Rare: a damaged log has been set aside.
  return attempt({.marked = std::nullopt, .set_aside_before = true});
}

}  // namespace synod
