// What happens to a cluster that places its groups, and the calls on a whole cluster.
#include <algorithm>

#include "sim/faults.h"
#include "sim/margin.h"

namespace synod::sim {

void Faults::StartPlacement() {
  for (const Kind& kind :
       {Kind{"fault: node at risk of dying for good", &Faults::KillForGood},
        Kind{"fault: node at risk of being decommissioned", &Faults::Decommission},
        Kind{"fault: placement paused", &Faults::PausePlacement},
        Kind{"fault: zone loses power", &Faults::CutZonePower}}) {
    if (random_.Chance(0.5)) placement_kinds_.push_back(kind);
  }
  Strike(placement_kinds_, cluster_.lease() * random_.OneOf({4, 12}));
}

// Whether the others are enough to hold its replicas, and to take it for dead.
bool Faults::CanSpare(NodeId node) const {
  const Config& config = cluster_.config();
  const Checker& checker = cluster_.checker();
  std::vector<NodeId> others = cluster_.nodes();
  std::erase_if(others, [&](NodeId id) { return id == node || checker.MayBeRetired(id); });
  const std::uint64_t gone = config.nodes - others.size();
  const auto is_neighbour = [&](NodeId id) { return config.ZoneOf(id) == config.ZoneOf(node); };
  return others.size() >= config.replicas && 2 * gone <= others.size() &&
         std::ranges::any_of(others, is_neighbour);
}

void Faults::KillForGood() {
  Host* const host = Expendable();
  if (host == nullptr || !CanSpare(host->id())) return;
  cluster_.world().Count("fault: node dies for good");
  host->Wipe();
  cluster_.Bury(host->id());
}

void Faults::Decommission() {
  const NodeId node = Victim().id();
  Host& caller = Victim();
  if (caller.running() && CanSpare(node)) caller.Decommission(node, Duration(1) + 4 * Outage());
}

void Faults::PausePlacement() {
  Host& host = Victim();
  const bool paused = random_.Chance(0.6);
  if (host.running()) host.SetPlacementPaused(paused, Duration(1) + Outage());
}

void Faults::CutZonePower() {
  const Config& config = cluster_.config();
  const std::string zone = config.ZoneOf(Victim().id());
  for (const NodeId id : cluster_.nodes()) {
    if (config.ZoneOf(id) != zone) continue;
    cluster_[id].CutPower();
    Later(2 * Outage(), [this, id] { Restart(cluster_[id]); });
  }
}

void Faults::DrainNode() {
  Host& host = Victim();
  if (!host.running()) return;
  Host& drained = Victim();
  drained.setup().drained = true;
  host.Drain(drained.id(), Duration(1) + Outage());
}

void Faults::DropLeftGroups() {
  Host& host = Victim();
  const NodeId node = Victim().id();
  if (host.running()) host.DropLeftGroups(node, Duration(1) + 4 * Outage());
}

void Faults::TakeBackup() {
  Host& host = Victim();
  if (host.running()) host.Backup(Duration(1) + 4 * Outage());
}

void Faults::AskAround() {
  Host& host = Victim();
  if (!host.running()) return;
  host.GetClusterStatus();
  const GroupId group = AnyGroup();
  host.Locate(group, Duration(1) + Outage());
}

}  // namespace synod::sim
