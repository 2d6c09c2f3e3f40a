// Random damage to files.
#include "sim/faults.h"
#include "sim/margin.h"

namespace synod::sim {

void Faults::StartRot() {
  reckless_ = random_.Chance(0.3);
  rot_kinds_ = {{"fault: decay", &Faults::Decay}};
  Strike(rot_kinds_, cluster_.lease() / random_.OneOf({1, 2, 8}));
}

// Most damage is found by a start, so it often comes while the node is down.
void Faults::Rest(Host& host) {
  const std::uint64_t choice = random_.Below(6);
  if (choice == 0) host.Stop();
  if (choice == 1) host.CutPower();
  if (choice == 2) host.Crash();
  if (choice <= 2) Restart(host);
}

void Faults::Decay() {
  Host& host = Victim();
  if (random_.Chance(0.4)) Rest(host);
  for (int hits = random_.OneOf({1, 1, 4}); hits > 0; --hits) {
    const std::uint64_t choice = random_.Below(10);
    if (choice < 6) rot_.DamageLog(host, reckless_);
    if (choice == 6) rot_.DamageManifest(host);
    if (choice == 7) rot_.DamageIndex(host);
    if (choice > 7) rot_.DamageState(host, reckless_);
  }
}

// Where members change and disks are wiped, the copies of one node are never counted on again.
void Faults::Damage() {
  Host* const host = Expendable();
  if (host == nullptr || !CanHideDamage(cluster_, host->id())) return;
  Rest(*host);
  cluster_.checker().OnDamage(host->id());
  PrepareToReturn(*host);
  const std::uint64_t choice = random_.Below(4);
  if (choice == 0) host->DamageCheckpoint();
  if (choice == 1 && cluster_.config().HasSnapshots(GroupId{0})) {
    host->HarmMachine(random_.OneOf({Host::Harm::kDamaged, Host::Harm::kLost}));
  }
  if (choice >= 2) rot_.Wreck(*host);
  if (random_.Chance(0.5)) rot_.DamageIndex(*host);
  if (random_.Chance(0.4)) CutPowerIn(*host, "damaged-");
  RestartIfDamageIsFound(*host);
}

// Most checkpoints are replaced unread, so this waits until a node begins to restore or send one.
void Faults::DamageCheckpointInUse() {
  for (const NodeId id : cluster_.nodes()) {
    Host& host = cluster_[id];
    host.SetTrap([this, &host](Host::Operation operation, const std::string& path) {
      if (operation != Host::Operation::kRead || !path.starts_with("data/checkpoints/")) {
        return Status::Ok();
      }
      host.SetTrap(nullptr);
      Later({}, [this, &host] {
        if (!CanLoseDisk(cluster_, host.id()) || !host.DamageCheckpoint()) return;
        cluster_.checker().OnDamage(host.id());
      });
      return Status::Ok();
    });
  }
}

void Faults::RebuildReplica() {
  const GroupId group = AnyGroup();
  Host& host = Caller(group);
  if (host.running()) host.Rebuild(group, Duration(1) + 2 * Outage());
}

}  // namespace synod::sim
