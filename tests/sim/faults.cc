#include "sim/faults.h"

#include <array>
#include <chrono>
#include <utility>

namespace synod::sim {

using std::chrono::hours;
using std::chrono::microseconds;

void Faults::Start() {
  static constexpr std::array kKinds{
      Kind{"fault: node isolated", &Faults::Isolate},
      Kind{"fault: network split", &Faults::Split},
      Kind{"fault: one link cut", &Faults::CutOneLink},
      Kind{"fault: one-way cut", &Faults::CutOneWay},
      Kind{"fault: duel of masters", &Faults::Duel},
      Kind{"fault: pause", &Faults::Pause},
      Kind{"fault: crash", &Faults::Crash},
      Kind{"fault: power cut", &Faults::CutPower},
      Kind{"fault: power about to fail", &Faults::CutPowerSoon},
      Kind{"fault: power cut everywhere", &Faults::CutAllPower},
      Kind{"fault: crash everywhere", &Faults::CrashAll},
      Kind{"fault: clean stop", &Faults::StopCleanly},
      Kind{"fault: master moved", &Faults::MoveMaster},
      Kind{"fault: priority changed", &Faults::ChangePriority},
      Kind{"fault: hand-over and stop", &Faults::HandOverAndStop},
      Kind{"fault: wall clock step", &Faults::StepWallClock},
      Kind{"fault: disk filled", &Faults::FillDisk},
      Kind{"fault: all disks filled", &Faults::FillAllDisks},
      Kind{"fault: write about to fail", &Faults::FailWrite},
      Kind{"fault: writes about to fall short", &Faults::ShortenWrites},
      Kind{"fault: disk hangs", &Faults::HangDisk},
      Kind{"fault: disk stays slow", &Faults::SlowDisk},
      Kind{"fault: directory read-only", &Faults::MakeReadOnly},
      Kind{"fault: replica rebuilt", &Faults::RebuildReplica},
      Kind{"fault: state machines stall", &Faults::StallMachines},
      Kind{"fault: sync about to fail", &Faults::DropSync},
      Kind{"fault: power about to fail in a checkpoint", &Faults::CutPowerInCheckpoint},
  };
  active_ = true;
  ChooseClimate();
  const double share = random_.OneOf({0.12, 0.25, 0.5});
  for (const Kind& kind : kKinds) {
    if (random_.Chance(share)) kinds_.push_back(kind);
  }
  Strike(kinds_, cluster_.lease() * random_.OneOf({1, 3, 6}));
}

// The faults that last for the whole run.
void Faults::ChooseClimate() {
  const Duration lease = cluster_.lease();
  cluster_.network().weather() = {
      .latency = random_.OneOf<Duration>({microseconds(100), microseconds(1000), lease / 30}),
      .loss = random_.OneOf({0.0, 0.0, 0.01, 0.05, 0.25}),
      .duplication = random_.OneOf({0.0, 0.0, 0.02, 0.2}),
      .lateness = random_.OneOf({0.0, 0.0, 0.02, 0.3}),
      .late_by = random_.OneOf({lease / 50, lease / 4, 3 * lease}),
      .queue_bytes = random_.OneOf<std::size_t>({0, 0, 0, 0, 300, 10'000}),
      .holding = random_.OneOf({0.0, 0.3, 1.0, 1.0})};
  const bool slow_disks = random_.Chance(0.4);
  const bool slow_threads = random_.Chance(0.3);
  const bool failing_machines = random_.Chance(0.25);
  const bool slow_snapshots = random_.Chance(0.4);
  const bool failing_snapshots = random_.Chance(0.25);
  const bool blocking = random_.Chance(0.5);
  for (const NodeId id : cluster_.nodes()) {
    Hardware& hardware = cluster_[id].hardware();
    hardware.syncs_block = blocking;
    cluster_[id].temper().execute_cost = microseconds(blocking ? random_.OneOf({0, 50, 1200}) : 0);
    hardware.disk.usual =
        random_.OneOf<Duration>({microseconds(50), microseconds(1000), lease / 30});
    hardware.disk.stall_chance = slow_disks ? random_.OneOf({0.0, 0.01, 0.1}) : 0;
    hardware.disk.stall = random_.OneOf({lease / 4, 2 * lease});
    hardware.threads.usual = microseconds(random_.OneOf({5, 50, 300}));
    hardware.threads.stall_chance = slow_threads ? 0.005 : 0;
    hardware.threads.stall = lease / 2;
    cluster_[id].temper().error_chance = failing_machines ? random_.OneOf({0.0, 0.02, 0.2}) : 0;
    Temper& temper = cluster_[id].temper();
    if (failing_snapshots) temper.snapshot_error_chance = random_.OneOf({0.0, 0.02, 0.15});
    if (!slow_snapshots) continue;
    hardware.snapshots.usual = random_.OneOf({lease / 20, lease / 2, 2 * lease});
    temper.snapshot_cost = random_.OneOf({Duration{}, lease / 100, lease / 5});
    temper.restore_cost = random_.OneOf({Duration{}, lease / 100, lease / 2});
  }
}

// One of `kinds` after another, up to `gap` apart.
void Faults::Strike(const std::vector<Kind>& kinds, Duration gap) {
  if (kinds.empty()) return;
  Later(random_.UpTo(gap), [this, &kinds, gap] {
    const Kind kind = random_.OneOf(kinds);
    cluster_.world().Count(kind.name);
    cluster_.world().Print(kind.name);
    (this->*kind.inject)();
    Strike(kinds, gap);
  });
}

void Faults::Later(Duration delay, Task task) {
  cluster_.world().ScheduleAlone(delay, [this, task = std::move(task)]() mutable {
    if (active_) task();
  });
}

Duration Faults::Outage() {
  const Duration lease = cluster_.lease();
  return random_.UpTo(random_.OneOf({lease / 20, lease, 3 * lease, 6 * lease}));
}

// Masters get more than their share.
Host& Faults::Victim() {
  const NodeId master = cluster_.MasterOf(AnyGroup());
  return cluster_[master != NodeId{} && random_.Chance(0.5) ? master
                                                            : random_.OneOf(cluster_.nodes())];
}

// Tries until the node is up, and sometimes cuts the power during its recovery.
void Faults::Restart(Host& host) {
  Later(Outage(), [this, &host] {
    if (host.up()) return;
    const bool doomed = random_.Chance(0.15);
    if (doomed) host.files().CutPowerAfter(static_cast<int>(random_.Below(16)));
    host.Start();
    if (doomed || !host.up()) Restart(host);
  });
}

void Faults::MendLater() {
  if (random_.Chance(0.8)) Later(Outage(), [this] { cluster_.network().MendAll(); });
}

void Faults::Isolate() {
  cluster_.Isolate(Victim().id());
  MendLater();
}

void Faults::Split() {
  const std::uint64_t sides = random_.Next();
  cluster_.network().MendAll();
  for (const NodeId one : cluster_.nodes()) {
    for (const NodeId other : cluster_.nodes()) {
      if (((sides >> one.value() ^ sides >> other.value()) & 1) != 0) {
        cluster_.network().CutOneWay(one, other);
      }
    }
  }
  MendLater();
}

void Faults::CutOneLink() {
  const NodeId one = Victim().id();
  cluster_.network().Cut(one, random_.OneOf(cluster_.nodes()));
  MendLater();
}

void Faults::CutOneWay() {
  const NodeId victim = Victim().id();
  const bool deaf = random_.Chance(0.5);
  for (const NodeId other : cluster_.nodes()) {
    if (random_.Chance(0.7))
      cluster_.network().CutOneWay(deaf ? other : victim, deaf ? victim : other);
  }
  MendLater();
}

// Each of the next few masters is cut off as it takes office, when it alone knows what is chosen,
// and the one before it comes back with votes that nobody else has.
void Faults::Duel() {
  duel_group_ = AnyGroup();
  duel_rounds_ = random_.OneOf({1, 2, 4});
  cluster_.WatchMasters([this](Host& master, GroupId group) {
    if (group != duel_group_ || duel_rounds_ == 0) return;
    --duel_rounds_;
    Duration reign = cluster_.network().weather().latency * random_.OneOf({0, 0, 4});
    if (deposed_ != nullptr && random_.Chance(0.5)) {
      Later({}, [this, &host = *deposed_, group] { Recall(host, group); });
      reign = 2 * cluster_.lease();
    }
    Later(random_.UpTo(reign), [this, &master, group] { Depose(master, group); });
  });
  const NodeId master = cluster_.MasterOf(duel_group_);
  if (master != NodeId{}) Depose(cluster_[master], duel_group_);
}

void Faults::Depose(Host& master, GroupId group) {
  cluster_.world().Count("fault: master deposed");
  deposed_ = &master;
  cluster_.network().MendAll();
  cluster_.Isolate(master.id());
  for (int call = random_.OneOf({1, 3, 30, 30}); call-- > 0;) {
    Later(cluster_.lease() * call / 30, [this, &master, group] {
      if (master.running()) master.Propose({.group = group, .timeout = 4 * cluster_.lease()});
    });
  }
  if (duel_rounds_ == 0) MendLater();
}

// Its unchosen votes then outlive a restart, its later proposals or a change of members.
void Faults::Recall(Host& deposed, GroupId group) {
  cluster_.network().MendAll();
  if (random_.Chance(0.6)) {
    deposed.Crash();
    deposed.Start();
    Restart(deposed);
  }
  if (deposed.running()) deposed.Propose({.group = group, .timeout = 4 * cluster_.lease()});
  if (change_kinds_.empty()) return;
  Later(random_.UpTo(cluster_.lease() / 2), [this, group] { ChangeMembersOf(group); });
}

// It reads as soon as it wakes, before it can have heard what it missed.
void Faults::Pause() {
  Host& host = Victim();
  host.Pause();
  Later(Outage(), [this, &host] {
    host.Resume();
    if (!host.running()) return;
    host.Read({.group = AnyGroup(),
               .timeout = 2 * cluster_.lease(),
               .consistency = random_.OneOf({Consistency::kLinearizable, Consistency::kLease})});
  });
}

void Faults::Crash() {
  Host& host = Victim();
  host.Crash();
  Restart(host);
}

void Faults::CutPower() {
  Host& host = Victim();
  host.CutPower();
  Restart(host);
}

void Faults::CutPowerSoon() {
  Host& host = Victim();
  if (!host.files().powered()) return;
  host.files().CutPowerAfter(static_cast<int>(random_.Below(8)));
  Later(cluster_.lease(), [this, &host] { Restart(host); });
}

void Faults::CutAllPower() {
  for (const NodeId id : cluster_.nodes()) {
    cluster_[id].CutPower();
    Restart(cluster_[id]);
  }
}

void Faults::CrashAll() {
  for (const NodeId id : cluster_.nodes()) {
    cluster_[id].Crash();
    Restart(cluster_[id]);
  }
}

void Faults::StopCleanly() {
  Host& host = Victim();
  if (host.files().powered() && random_.Chance(0.2)) {
    host.files().CutPowerAfter(static_cast<int>(random_.Below(6)));
  }
  host.Stop();
  Restart(host);
}

void Faults::MoveMaster() {
  for (int i = 0; i < 3; ++i) {
    Host& host = Victim();
    const NodeId to = random_.Chance(0.3) ? NodeId{} : random_.OneOf(cluster_.nodes());
    const GroupId group = AnyGroup();
    if (host.running()) host.MoveMaster(group, to, Outage());
  }
}

void Faults::ChangePriority() {
  Host& host = Victim();
  if (host.running()) host.SetPriority(random_.OneOf<std::uint32_t>({0, 0, 1, 2, 3}));
}

void Faults::HandOverAndStop() {
  Host& host = Victim();
  if (!host.running()) return;
  host.HandOverAll();
  Later(random_.UpTo(cluster_.lease() / 5), [this, &host] {
    if (!host.leaving()) return;
    host.Stop();
    Restart(host);
  });
}

void Faults::StepWallClock() {
  const Duration step = random_.UpTo(hours(2)) - hours(1);
  Victim().hardware().wall_offset += step;
}

void Faults::StallMachines() {
  Host& host = Victim();
  if (host.temper().execute_cost >= cluster_.lease() / 10) return;
  const Duration cost = cluster_.lease() / random_.OneOf({1, 10});
  const Duration usual = std::exchange(host.temper().execute_cost, cost);
  Later(Outage(), [&host, usual] { host.temper().execute_cost = usual; });
}

}  // namespace synod::sim
