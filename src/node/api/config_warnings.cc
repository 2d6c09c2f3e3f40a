#include "node/api/config_warnings.h"

#include "base/text.h"
#include "group/members/change_plan.h"

namespace synod {

bool FoundedAlone(const Identity& identity) {
  return identity.roster == Roster{{identity.node, identity.directory}};
}

void WarnOfConfiguration(const Options& options, bool joins_in_vain,
                         const std::vector<GroupPin>& groups, const Reporter& reporter) {
  std::vector<NodeId> unrelated;
  unrelated.reserve(options.members.size());
  for (const Member& member : options.members) unrelated.push_back(member.id);
  bool member = false;
  bool alone = true;
  for (const GroupPin& group : groups) {
    const GroupMembers members = group->status().members;
    if (!Lists(members, options.node_id)) continue;
    member = true;
    alone &= members.voters.size() + members.observers.size() == 1;
    std::erase_if(unrelated, [&](NodeId node) { return Lists(members, node); });
  }
  if (!member || unrelated.empty()) return;
  if (joins_in_vain && alone) {
    reporter.Warning("join has no effect: ", options.data_dir,
                     " has founded a cluster of its own, ",
                     "which this node goes on serving alone. To join the cluster of node ",
                     Join(unrelated), ", start it with join on an empty directory");
  } else {
    reporter.Warning(
        "members lists nodes that are in none of this node's groups: ", Join(unrelated),
        ". Listing a node does not add it: use AddVoter or 'synodctl members add'. ",
        "The entry of a node that was removed can be dropped");
  }
}

}  // namespace synod
