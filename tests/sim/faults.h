#pragma once

#include <memory>
#include <vector>

#include "sim/cluster.h"
#include "sim/rot.h"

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

  // Adds what an operator does to a cluster that places its groups, and nodes that die for good.
  // The cluster must have a roster that lists all its nodes.
  void StartPlacement();

  // Adds damage to any number of nodes. It needs a cluster that is founded, and keeps its members.
  void StartRot();

  // Adds an operator's mistakes, in a cluster that is founded. `changing` if its members change.
  void StartMistakes(bool changing);

  // Adds the simulated program's own troubles, and an operator who meddles, in a cluster that is
  // founded. After the others.
  void StartReleases(bool changing);

  // Whether some nodes may need others than a majority.
  bool needs_everyone() const { return rot_.any() || put_back_ || diverged_; }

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

  bool CanSpare(NodeId node) const;
  void KillForGood();
  void Decommission();
  void PausePlacement();
  void CutZonePower();
  void DrainNode();
  void DropLeftGroups();
  void TakeBackup();
  void AskAround();

  void Rest(Host& host);
  void Decay();
  void SlowDisk();
  void MakeReadOnly();
  void RebuildReplica();
  void RemoveDirectory();
  void MoveDirectory();
  void MoveAllDirectories();
  void CopyDisk();
  void PutBack();
  bool CanBeTold(NodeId node, test::SimFileSystem& copy);
  void StartTwin();
  void WipeLoneFounder();
  void SwapMachineFiles();

  void RollBack();
  void ProbeOldMember(NodeId old);
  void Poison();
  void SkipSomething();
  void Diverge();
  void Compare();
  void MisleadClock();

  Cluster& cluster_;
  Random& random_;
  bool active_ = false;
  GroupId duel_group_;
  int duel_rounds_ = 0;
  Host* deposed_ = nullptr;
  std::vector<Kind> kinds_;
  std::vector<Kind> change_kinds_;
  std::vector<Kind> placement_kinds_;
  std::vector<Kind> rot_kinds_;
  std::vector<Kind> mistake_kinds_;
  std::vector<Kind> release_kinds_;
  bool diverged_ = false;
  NodeId wrong_clock_;
  Rot rot_{cluster_};
  bool reckless_ = false;  // Damage may take the last copy of a value.
  bool changing_ = false;
  bool addresses_moved_ = false;

  struct Copy {
    NodeId node;
    Host::CopyKind kind;
    std::unique_ptr<test::SimFileSystem> files;
    bool isolated_one = false;
  };
  std::optional<Copy> copy_;
  // Only one, since two could make a majority that nobody can tell from a true one.
  bool put_back_ = false;
};

}  // namespace synod::sim
