#pragma once

#include <vector>

#include "sim/cluster.h"

namespace synod::sim {

// Random faults. Each run has its own few kinds, so that no kind always hides another. The cluster
// must not run once this is gone.
class Faults {
 public:
  explicit Faults(Cluster& cluster) : cluster_(cluster), random_(cluster.world().random()) {}

  void Start();

  // Adds changes of members, groups and addresses. `losses` allows wipes and damage, and needs a
  // cluster that is founded.
  void StartChanges(bool losses);

  // Leaves everything as it is, broken or not.
  void Stop() { active_ = false; }

 private:
  struct Kind {
    const char* name;
    void (Faults::*inject)();
  };

  void ChooseClimate();
  void Strike(const std::vector<Kind>& kinds, Duration gap);
  void Later(Duration delay, Task task);
  Duration Outage();
  Host& Victim();
  void Restart(Host& host);
  void MendLater();
  void Fill(Host& host);
  void CutPowerIn(Host& host, const char* path_part);
  void Depose(Host& master, GroupId group);
  void Recall(Host& deposed, GroupId group);

  void Isolate();
  void Split();
  void CutOneLink();
  void CutOneWay();
  void Duel();
  void Pause();
  void Crash();
  void CutPower();
  void CutPowerSoon();
  void CutAllPower();
  void CrashAll();
  void StopCleanly();
  void MoveMaster();
  void ChangePriority();
  void HandOverAndStop();
  void StepWallClock();
  void FillDisk();
  void FillAllDisks();
  void FailWrite();
  void ShortenWrites();
  void DropSync();
  void HangDisk();
  void StallMachines();
  void CutPowerInCheckpoint();

  GroupId AnyGroup();
  Host& Caller(GroupId group);
  Call AnyChange(GroupId group);
  Host* Expendable();
  void ChangeMembersOf(GroupId group);
  void PrepareToReturn(Host& host);
  void RestartIfDamageIsFound(Host& host);

  void ChangeMembers();
  void ChangeAllGroups();
  void CreateGroup();
  void DestroyGroup();
  void MoveNode();
  void MoveAllNodes();
  void Wipe();
  void Damage();
  void DamageCheckpointInUse();

  Cluster& cluster_;
  Random& random_;
  bool active_ = false;
  GroupId duel_group_;
  int duel_rounds_ = 0;
  Host* deposed_ = nullptr;
  std::vector<Kind> kinds_;
  std::vector<Kind> change_kinds_;
};

}  // namespace synod::sim
