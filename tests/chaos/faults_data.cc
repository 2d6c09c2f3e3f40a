// The faults that damage, lose or copy a node's data. Every record keeps a good copy, in one of two
// ways. In most rounds, the nodes in `wipeable_` may suffer anything and the others nothing. In the
// rest, all nodes are damaged, but each only in groups that are spared on the others.
#include <algorithm>
#include <utility>

#include "chaos/faults.h"

namespace synod::chaos {

bool Faults::PrepareRound() {
  damage_.MendDatabases();
  if (copied_ != 0) return false;
  copied_ = Shuffled(members_).front();
  if (Draw(0, 1) == 0) cluster_.Stop(copied_);
  cluster_.Kill({copied_});
  cluster_.SaveCopy(copied_);
  cluster_.Start(copied_);
  Say("node " + std::to_string(copied_) + " was stopped to copy its directory");
  return true;
}

void Faults::PlanDataFaults(int end, bool members_change) {
  if (Draw(0, 2) == 0) PlanManifestDamage(Draw(0, end));
  if (wipeable_.empty()) {
    PlanScatteredDamage(Draw(0, end));
  } else {
    if (std::count(wipeable_.begin(), wipeable_.end(), copied_) > 0) {
      PlanOldCopy(Draw(0, end), members_change);
    }
    for (int count = Draw(2, 4); count > 0; --count) PlanMinorityFault(Draw(0, end));
  }
  // A copy that predates the members could form a majority with nodes that have left since.
  if (members_change) copied_ = 0;
}

void Faults::PlanMinorityFault(int at) {
  const int until = at + Draw(1000, 6000);
  const int node = Shuffled(wipeable_).front();
  const int group = Draw(0, kGroups - 1);
  const int kind = Draw(0, 7);
  if (kind < 2) {
    PlanDamage(at, {node}, [=, this](int, const std::string& data) {
      for (int i = 0; i < 3; ++i) CountFlip("log", node, damage_.FlipLog(data));
      CountFlip("checkpoint", node, damage_.FlipCheckpoint(data, group));
    });
  } else if (kind < 4) {
    PlanDamage(at, {node}, [=, this](int, const std::string& data) {
      CountFlip("kv", node, damage_.FlipDatabase(data));
    });
  } else if (kind < 5) {
    Plan(
        at, until, "remove directory", {node}, [=, this] { cluster_.RemoveData(node); },
        [=, this] { Restart({node}); });
  } else {
    // Its node must be one that may be wiped, since it takes the place of a node that goes down.
    const bool clone = Draw(0, 1) == 0;
    Plan(
        at, until, clone ? "clone" : "empty twin", {node},
        [=, this] { cluster_.StartTwin(node, clone); }, [this] { cluster_.Wipe(kTwinHost); });
  }
}

void Faults::PlanScatteredDamage(int at) {
  const std::vector<int> nodes = Shuffled(active_);
  PlanDamage(at, nodes, [=, this](int node, const std::string& data) {
    for (int group = 0; group < kGroups; ++group) {
      if (nodes[group % nodes.size()] != node) continue;
      for (int i = 0; i < 3; ++i) CountFlip("value", node, damage_.FlipValue(data, group));
      CountFlip("checkpoint", node, damage_.FlipCheckpoint(data, group));
    }
  });
}

// Once in a round, which leaves each node the other copy.
void Faults::PlanManifestDamage(int at) {
  std::vector<int> nodes = Shuffled(active_);
  nodes.resize(Draw(1, static_cast<int>(nodes.size())));
  PlanDamage(at, nodes, [this](int node, const std::string& data) {
    CountFlip("manifest", node, damage_.FlipManifest(data));
  });
}

// A running node may or may not find the damage. It is restarted afterwards, so that it reads its
// files before another round damages the other copies.
void Faults::PlanDamage(int at, const std::vector<int>& nodes, Flips flips) {
  plan_.emplace(at, [=, this, flips = std::move(flips), stopped = Draw(0, 1) == 0] {
    if (stopped) cluster_.Kill(nodes);
    for (const int node : nodes) flips(node, cluster_.DataOf(node));
  });
  plan_.emplace(at + Draw(20, 3000), [=, this] { Restart(nodes); });
}

// With its old LOCK file the directory cannot tell that it is a copy, so the peers must. One that
// joins in this round may never have met the node's later run.
void Faults::PlanOldCopy(int at, bool members_change) {
  const int node = std::exchange(copied_, 0);
  const bool in_place = Draw(0, 1) == 0 && !members_change;
  Plan(
      at, at + Draw(20, 3000), in_place ? "old copy in place" : "old copy", {node},
      [=, this] { cluster_.PutCopyBack(node, in_place); }, [=, this] { cluster_.Start(node); });
}

void Faults::CountFlip(const std::string& kind, int node, const std::string& place) {
  if (place.empty()) return;
  Say("flip on " + std::string(cluster_.IsUp(node) ? "running" : "stopped") + " node " +
      std::to_string(node) + " in " + place);
  ++counts_["flip: " + kind];
}

void Faults::Restart(const std::vector<int>& nodes) {
  cluster_.Kill(nodes);
  for (const int node : nodes) cluster_.Start(node);
}

}  // namespace synod::chaos
