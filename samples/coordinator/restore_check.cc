#include "coordinator/restore_check.h"

#include <cstdint>

#include "coordinator/command.h"
#include "instance_jump.h"

namespace coordinator {

RestoreCheck::RestoreCheck(synod::PNode& node, Service& service, synod::Logger& logger)
    : node_(node), service_(service), logger_(logger) {
  service_.HoldHandshakes(true);
}

void RestoreCheck::Attempt() {
  if (attempted_.exchange(true)) return;
  auto done = [this](synod::Result<synod::Position> executed) {
    if (executed.ok()) return OnCurrent(executed.value());
    attempted_ = false;
  };
  node_.WaitForAsync(kGroup, {}, done, {.consistency = synod::Consistency::kLinearizable});
}

void RestoreCheck::OnCurrent(synod::Position executed) {
  if (!samples::HasJumped(executed.instance)) return service_.HoldHandshakes(false);
  const synod::Result<synod::NodeStatus> node = node_.GetNodeStatus();
  const synod::Result<synod::GroupStatus> group = node_.GetGroupStatus(kGroup);
  if (!node.ok() || !group.ok() || node.value().cluster_id == 0) {
    attempted_ = false;
    return;
  }

  // A restored cluster begins with one member. If there are more and the tree names no cluster,
  // release 1.0 made the restore, and the sessions are of the time since.
  const synod::GroupMembers& members = group.value().members;
  const bool alone = members.voters.size() + members.observers.size() == 1;
  const std::uint64_t cluster = node.value().cluster_id;
  const std::uint64_t recorded = service_.RecordedCluster();
  if (recorded == cluster || (recorded == 0 && !alone)) return service_.HoldHandshakes(false);

  logger_.Log(synod::LogLevel::kInfo,
              "this cluster was restored or recovered: its sessions end, and its zxid leaps");
  auto done = [this](synod::Result<synod::Receipt> receipt) {
    if (receipt.ok()) return service_.HoldHandshakes(false);
    logger_.Log(synod::LogLevel::kWarning,
                "clients must wait until the zxid has leapt: " + receipt.status().ToString());
    attempted_ = false;
  };
  node_.ProposeAsync(kGroup, kTreeSmid, Encode(NewCluster{cluster}), done,
                     {.min_application_version = kVersionWithNewCluster});
}

}  // namespace coordinator
