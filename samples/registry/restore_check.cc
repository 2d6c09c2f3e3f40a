#include "registry/restore_check.h"

#include "instance_jump.h"
#include "registry/processors.h"

namespace registry {
namespace {

// A restore gains an instance for each microsecond since the last one. Elections and refused
// commands also take instances without revisions. Mistaking those for a restore only wakes the
// subscribers.
constexpr std::uint64_t kLeastJump = 10'000;

}  // namespace

void RestoreCheck::Ensure(synod::PNode& node, synod::GroupId group,
                          std::chrono::milliseconds timeout) {
  if (const std::lock_guard lock(mutex_); checked_.contains(group)) return;

  const auto last = [](const Processor& processor) { return processor.shard().last_revision; };
  const Revision revision =
      web::Must(node.ReadWith<Processor>(group, kInstances, last, {.timeout = timeout}));
  const std::uint64_t instance = web::Must(node.WaitFor(group, {}, {.timeout = timeout})).instance;
  if (samples::HasJumped(instance) && instance > revision + kLeastJump) {
    const synod::Status leapt =
        node.Propose(group, kServiceMetadata, EncodeLeap(),
                     {.timeout = timeout, .least_version = kApplicationVersion})
            .status();
    // A restored cluster begins as one node, so a member of release 1.0 means that 1.0 restored it.
    // The last node to be upgraded makes the leap. The caller's own request has not begun.
    if (!leapt.ok() && leapt.code() != synod::StatusCode::kNotUpgraded) {
      throw Refusal("the revisions have yet to leap after a restore: " + leapt.message(), 503);
    }
  }
  const std::lock_guard lock(mutex_);
  checked_.insert(group);
}

}  // namespace registry
