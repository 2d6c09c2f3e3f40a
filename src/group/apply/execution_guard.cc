#include "group/apply/execution_guard.h"

namespace synod {

// A created group has an id that no other cluster has used.
ExecutionGuard::ExecutionGuard(GroupId group, GroupContext& context, Applier& applier,
                               Vetting vetting)
    : group_(group),
      context_(context),
      applier_(applier),
      vetting_(applier.any_on_disk() && group < kFirstCreatedGroup ? vetting : Vetting::kDone) {
  UpdateLimit();
}

// Data that is older than the log cannot be of a cluster that began with that log. On a node that
// was wiped or has joined, it can be of this cluster or any other.
void ExecutionGuard::Open(const Membership& membership) {
  if (context_.cluster.id == 0) return;
  Provenance provenance{.cluster_id = context_.cluster.id,
                        .refounded = membership.imposed(),
                        .former_clusters = context_.cluster.former_ids};
  if (vetting_ != Vetting::kDone && !context_.cluster.log_was_set_aside) {
    provenance.unnamed =
        context_.cluster.founder ? Provenance::Unnamed::kRefuse : Provenance::Unnamed::kReplace;
  }
  applier_.Open(provenance);
}

void ExecutionGuard::BeginVetting() {
  if (vetting_ != Vetting::kNotBegun) return;
  vetting_ = Vetting::kPending;
  context_.host.SaveVetting(group_, vetting_, nullptr);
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
  if (vetting_ == Vetting::kPending && progress.ready && !std::exchange(storing_, true)) {
    context_.host.SaveVetting(group_, Vetting::kDone, [this] { vetting_ = Vetting::kDone; });
  }
  UpdateLimit();
}

// True if it has risen.
bool ExecutionGuard::UpdateLimit() {
  InstanceId limit = barriers_.empty() ? kNoLimit : barriers_.front().limit;
  if (held_ || vetting_ != Vetting::kDone) limit = 0;
  if (limit != limit_) applier_.SetLimit(limit);
  return std::exchange(limit_, limit) < limit;
}

}  // namespace synod
