#include "group/apply/execution_guard.h"

#include <utility>

#include "base/check.h"

namespace synod {

// A created group has an id that no other cluster has used.
ExecutionGuard::ExecutionGuard(GroupId group, const ClusterIdentity& cluster, GroupLog& log,
                               Applier& applier, Vetting vetting)
    : group_(group),
      cluster_(cluster),
      log_(log),
      applier_(applier),
      vetting_(applier.any_on_disk() && group < kFirstCreatedGroup ? vetting : Vetting::kDone) {
  UpdateLimit();
}

// Data that is older than the log cannot be of a cluster that began with that log. On a node that
// was wiped or has joined, it can be of this cluster or any other.
void ExecutionGuard::Open(const Membership& membership) {
  if (cluster_.id == 0) return;
  Provenance provenance{.cluster_id = cluster_.id,
                        .forced = membership.imposed(),
                        .former_clusters = cluster_.former_ids};
  if (vetting_ != Vetting::kDone && !cluster_.log_was_set_aside) {
    provenance.unnamed =
        cluster_.founder ? Provenance::Unnamed::kRefuse : Provenance::Unnamed::kReplace;
  }
  applier_.Open(provenance);
}

void ExecutionGuard::BeginVetting() {
  if (vetting_ != Vetting::kNotBegun) return;
  vetting_ = Vetting::kPending;
  log_.SaveVetting(group_, vetting_, nullptr);
}

void ExecutionGuard::OnOutput(Output& output, InstanceId chosen) {
  if (!std::exchange(output.sync_before_executing, false) || !applier_.any_on_disk()) return;
  barriers_.Push({output.sync, chosen});
  UpdateLimit();
}

bool ExecutionGuard::OnSynced(std::uint64_t sync) {
  if (barriers_.empty()) return false;
  while (!barriers_.empty() && barriers_.front().sync <= sync) barriers_.Pop();
  return UpdateLimit();
}

void ExecutionGuard::Advance(const Applier::Progress& progress, bool held) {
  held_ = held;
  if (vetting_ == Vetting::kPending && progress.ready && !std::exchange(saving_done_, true)) {
    log_.SaveVetting(group_, Vetting::kDone, [this] {
      SYNOD_CHECK(vetting_ == Vetting::kPending);
      vetting_ = Vetting::kDone;
    });
  }
  UpdateLimit();
}

// True if the limit has risen.
bool ExecutionGuard::UpdateLimit() {
  InstanceId limit = barriers_.empty() ? kNoLimit : barriers_.front().limit;
  if (held_ || vetting_ != Vetting::kDone) limit = 0;
  if (limit != limit_) applier_.SetLimit(limit);
  return std::exchange(limit_, limit) < limit;
}

}  // namespace synod
