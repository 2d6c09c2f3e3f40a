#include "registry/restore_check.h"

#include <optional>
#include <string>
#include <utility>

#include "instance_jump.h"
#include "registry/processors.h"

namespace registry {
namespace {

// A restore gains an instance for each microsecond since the last one. Elections and refused
// commands also take instances without revisions. Mistaking those for a restore only wakes the
// subscribers.
constexpr std::uint64_t kLeastJump = 10'000;

// The caller's own request has not begun, whatever has become of this command.
[[noreturn]] void RefuseUnchecked(const synod::Status& why) {
  throw Refusal("the revisions may have yet to leap after a restore: " + why.message(), 503);
}

}  // namespace

void RestoreCheck::Ensure(synod::GroupId group, std::chrono::milliseconds timeout) {
  if (const std::lock_guard lock(mutex_); checked_.contains(group)) return;
  if (!CheckAsMember(group, timeout)) CheckFromOutside(group, timeout);
  const std::lock_guard lock(mutex_);
  checked_.insert(group);
}

bool RestoreCheck::CheckAsMember(synod::GroupId group, std::chrono::milliseconds timeout) {
  const std::optional<Revision> revision = reader_.ReadOwn(
      group, {.timeout = timeout}, [](const Shard& shard) { return shard.last_revision; });
  if (!revision) return false;
  synod::Result<synod::Position> executed = node_.WaitFor(group, {}, {.timeout = timeout});
  if (executed.status().code() == synod::StatusCode::kNotMember) return false;
  LeapIfBehind(group, *revision, web::Must(std::move(executed)).instance, timeout);
  reader_.ReadOwn(group, {.timeout = timeout, .consistency = synod::Consistency::kLocal},
                  [](Shard& shard) { return shard.restore_checked = true; });
  return true;
}

// The master usually answers, and has checked. Otherwise a command that changes nothing shows the
// group's instance.
void RestoreCheck::CheckFromOutside(synod::GroupId group, std::chrono::milliseconds timeout) {
  const Shard shard = reader_.Fetch(group, {}, timeout, /*memory=*/nullptr);
  if (shard.restore_checked) return;
  const std::string nothing = web::EncodeCommand({{"operation", "delete"}, {"service", ""}});
  const auto receipt = node_.Propose(group, kInstances, nothing, {.timeout = timeout});
  if (!receipt.ok()) RefuseUnchecked(receipt.status());
  LeapIfBehind(group, shard.last_revision, receipt.value().position.instance, timeout);
}

// A restored cluster begins as one node, so a member of release 1.0 means that 1.0 restored it. The
// last node to be upgraded makes the leap.
void RestoreCheck::LeapIfBehind(synod::GroupId group, Revision revision, std::uint64_t instance,
                                std::chrono::milliseconds timeout) {
  if (!samples::HasJumped(instance) || instance <= revision + kLeastJump) return;
  const synod::Status leapt =
      node_
          .Propose(group, kServiceMetadata, EncodeLeap(),
                   {.timeout = timeout, .min_application_version = kApplicationVersion})
          .status();
  if (!leapt.ok() && leapt.code() != synod::StatusCode::kNotUpgraded) RefuseUnchecked(leapt);
}

}  // namespace registry
