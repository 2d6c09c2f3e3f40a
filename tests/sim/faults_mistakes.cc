// An operator's mistakes, at random: old copies, twins, a wiped founder and misplaced files.
#include "sim/faults.h"
#include "sim/margin.h"

namespace synod::sim {

void Faults::StartMistakes(bool changing) {
  changing_ = changing;
  const auto add = [&](double chance, int weight, Kind kind) {
    if (random_.Chance(chance)) mistake_kinds_.insert(mistake_kinds_.end(), weight, kind);
  };
  // Rot counts on every node's copies.
  const bool losses = rot_kinds_.empty();
  add(losses ? 0.6 : 0, 6, {"fault: disk at risk of being copied", &Faults::CopyDisk});
  add(losses ? 0.2 : 0, 1, {"fault: directory at risk of removal", &Faults::RemoveDirectory});
  if (losses && cluster_.config().founders() == 1 && random_.Chance(0.9)) {
    // Early, since most other faults soon make it impossible.
    Later(random_.UpTo(cluster_.lease() / 4), [this] { WipeLoneFounder(); });
  }
  add(0.3, 1, {"fault: directory moved", &Faults::MoveDirectory});
  add(0.1, 1, {"fault: all directories moved", &Faults::MoveAllDirectories});
  add(0.35, 1, {"fault: twin started", &Faults::StartTwin});
  add(cluster_.config().machines_name_cluster ? 0.15 : 0, 1,
      {"fault: machine's files at risk of a swap", &Faults::SwapMachineFiles});
  Strike(mistake_kinds_, cluster_.lease() * random_.OneOf({1, 2, 6}));
}

// A sole voter needs nobody, so nobody can tell its old copy.
void Faults::CopyDisk() {
  Host* const host = copy_ ? nullptr : Expendable();
  if (host == nullptr || host->damaged() || cluster_.checker().HasForeignFiles(host->id())) return;
  Rest(*host);
  const auto kind = random_.OneOf({Host::CopyKind::kFiles, Host::CopyKind::kImage});
  copy_ = Copy{host->id(), kind, host->CopyDisk(kind)};
  Later(Outage(), [this] { PutBack(); });
}

// The copy does most harm beside a node that has missed what the copy has forgotten, so one is
// often cut off beforehand, and comes back as the master goes.
void Faults::PutBack() {
  Host& host = cluster_[copy_->node];
  if (host.stray() != nullptr || host.damaged() || cluster_.checker().HasForeignFiles(host.id()) ||
      !CanLoseDisk(cluster_, host.id()) || !CanBeTold(host.id(), *copy_->files)) {
    return Later(random_.UpTo(cluster_.lease()), [this] { PutBack(); });
  }
  if (!std::exchange(copy_->isolated_one, true) && random_.Chance(0.7)) {
    cluster_.Isolate(random_.OneOf(cluster_.nodes()));
    return Later(random_.UpTo(2 * cluster_.lease()), [this] { PutBack(); });
  }
  cluster_.world().Count("fault: old copy put back");
  put_back_ = true;
  host.PutBack(std::move(copy_->files));
  Restart(host);
  for (const NodeId a : cluster_.nodes()) {
    for (const NodeId b : cluster_.nodes()) {
      if (a < b) cluster_.network().Mend(a, b);
    }
  }
  if (random_.Chance(0.7)) Crash();
}

// An image goes by whoever it reaches, so all must know. A copy of the files waits for half the
// voters.
bool Faults::CanBeTold(NodeId node, test::SimFileSystem& copy) {
  std::size_t unaware = 0;
  for (const NodeId id : cluster_.nodes()) {
    if (id != node && (cluster_[id].damaged() || !cluster_[id].CanTellOld(node, copy))) ++unaware;
  }
  const bool waits = copy_->kind == Host::CopyKind::kFiles && !changing_;
  return unaware == 0 || (waits && 2 * unaware < cluster_.nodes().size());
}

// Without snapshots, nothing can replace files that do not name their cluster.
void Faults::RemoveDirectory() {
  const Config& config = cluster_.config();
  Host* const host = Expendable();
  if (host == nullptr || !(config.machines_name_cluster || config.HasSnapshots(GroupId{0}))) return;
  cluster_.world().Count("fault: directory removed");
  host->RemoveDataDirectory();
  PrepareToReturn(*host);
  RestartIfDamageIsFound(*host);
}

void Faults::MoveDirectory() {
  Host& host = Victim();
  host.Stop();
  host.MoveToNewDisk();
  Restart(host);
}

void Faults::MoveAllDirectories() {
  for (const NodeId id : cluster_.nodes()) {
    cluster_[id].Stop();
    cluster_[id].MoveToNewDisk();
    Restart(cluster_[id]);
  }
}

void Faults::StartTwin() {
  Host& host = Victim();
  const bool clone = random_.Chance(0.6);
  host.StartTwin(clone);
  if (random_.Chance(0.5)) Later(Outage(), [&host] { host.StopTwin(); });
}

// Its peers reach it only at the address that they know, and often not before it has founded anew.
void Faults::WipeLoneFounder() {
  Host& host = cluster_[NodeId{1}];
  if (addresses_moved_ || !host.running() || !CanLoseDisk(cluster_, host.id())) return;
  const std::uint64_t cluster_id = host.StatusOfNode().cluster_id;
  const auto knows_cluster = [&](NodeId id) {
    Host& other = cluster_[id];
    return !other.damaged() && !cluster_.checker().WasWiped(id);
  };
  if (cluster_id == 0 || !std::ranges::all_of(cluster_.nodes(), knows_cluster)) return;
  cluster_.world().Count("fault: lone founder wiped");
  if (random_.Chance(0.6)) return host.WipeAndStartAlone(cluster_id);
  cluster_.network().SetFilter([&host](NodeId, NodeId to, const Bytes&) {
    return to == host.id() && host.stray() != nullptr &&
           host.stray()->GetNodeStatus().value().cluster_id == 0;
  });
  cluster_.network().weather().holding = 0;
  cluster_.Isolate(host.id());
  host.WipeAndStartAlone(cluster_id);
}

void Faults::SwapMachineFiles() {
  Host& host = Victim();
  host.Stop();
  if (host.SwapInForeignFiles()) cluster_.world().Count("fault: another cluster's files");
  Restart(host);
}

}  // namespace synod::sim
