#include "node/control/roster_keeper.h"

namespace synod {

RosterKeeper::RosterKeeper(NodeResources& node, RosterBook& book, Log& log)
    : node_(node), book_(book), log_(log) {
  Heed();
}

void RosterKeeper::Offer(const std::shared_ptr<const std::string>& roster) {
  if (roster == offered_) return;
  offered_ = roster;
  if (roster) book_.Offer(*roster);
}

bool RosterKeeper::Advance() {
  if (!book_.TakeChange()) return false;
  log_.Append({RosterRecord(book_.encoded())}, /*sync=*/true);
  return Heed();
}

bool RosterKeeper::Heed() {
  const ClusterRoster& roster = book_.own();
  const NodeState state = roster.StateOf(node_.options.node_id);
  if (state == NodeState::kRetired) {
    node_.reporter.Warning(kRetiredNode);
    node_.disk.Retire({StatusCode::kNotMember, kRetiredNode});
  }
  const bool drops = roster.replicas != 0 || state >= NodeState::kLeaving;
  return node_.live.drops_left_groups.exchange(drops) != drops;
}

}  // namespace synod
