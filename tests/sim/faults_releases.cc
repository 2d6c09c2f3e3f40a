// The simulated program's own troubles, at random: old releases, poison commands, states that
// diverge, and a clock that is far off.
#include <algorithm>
#include <chrono>

#include "sim/faults.h"

namespace synod::sim {

void Faults::StartReleases(bool changing) {
  const auto add = [&](double chance, int weight, Kind kind) {
    if (random_.Chance(chance)) release_kinds_.insert(release_kinds_.end(), weight, kind);
  };
  // Without its last machine, a group that the checker knows to have no snapshots would have some.
  const Config& config = cluster_.config();
  add(config.machines.back() == MachineKind::kNoSnapshots ? 0 : 0.4, 1,
      {"fault: node at risk of a rollback", &Faults::RollBack});
  add(0.4, 1, {"fault: poison proposed", &Faults::Poison});
  add(0.5, 2, {"skip tried", &Faults::SkipSomething});
  add(0.6, 2, {"comparison tried", &Faults::Compare});
  // A diverged replica is no good copy, which those who take members or copies away do not know.
  add(!changing && rot_kinds_.empty() ? 0.7 : 0, 1, {"fault: bug planted", &Faults::Diverge});
  if (!changing && cluster_.nodes().size() >= 3) {
    // The other clocks are stepped by hours at most.
    cluster_.checker().LimitTime(kWallClockAtStart + std::chrono::days(30));
    wrong_clock_ = random_.OneOf(cluster_.nodes());
    add(0.5, 1, {"fault: clock a year off", &Faults::MisleadClock});
  }
  Strike(release_kinds_, cluster_.lease() * random_.OneOf({1, 2, 6}));
}

// Once per node, so that a report of the old release tells which start it is from.
void Faults::RollBack() {
  Host& host = Victim();
  if (cluster_.checker().releases().RanOldRelease(host.id()) || host.setup().old_release) return;
  cluster_.world().Count("fault: old release");
  host.setup().old_release = true;
  host.setup().old_release_has_smids = random_.Chance(0.5);
  host.Stop();
  Restart(host);
  for (int i = 0; i < 6; ++i) Later(2 * Outage(), [this, id = host.id()] { ProbeOldMember(id); });
  if (random_.Chance(0.5)) return;
  Later(2 * Outage(), [this, &host] {
    host.setup().old_release = false;
    host.Stop();
    Restart(host);
  });
}

// A node that has heard of a voter's old release sends nothing that needs the new one.
void Faults::ProbeOldMember(NodeId old) {
  const GroupId group = AnyGroup();
  Host& host = Caller(group);
  if (!host.running() || !cluster_[old].setup().old_release) return;
  const std::vector<PeerStatus> peers = host.StatusOfNode().peers;
  const auto peer = std::ranges::find(peers, old, &PeerStatus::id);
  const GroupMembers members = host.StatusOf(group).members;
  if (peer == peers.end() || !peer->smids || peer->application_version == kApplicationVersion ||
      !IsVoter(members, old)) {
    return;
  }
  Call call{.group = group, .smid = Smid{kSmids}, .timeout = 4 * cluster_.lease()};
  if (peer->smids->size() == kSmids || random_.Chance(0.5)) {
    call.smid = Smid{1};
    call.min_application_version = kApplicationVersion;
  }
  host.Propose(call, [this, old, members](const Call& ended) {
    Checker& checker = cluster_.checker();
    if (!cluster_[old].setup().old_release || checker.LatestMembers(ended.group) != members) return;
    checker.Require(!ended.succeeded() && !ended.status.outcome_unknown(), "call ", ended.id,
                    " was sent though node ", old, " runs the old release");
  });
}

void Faults::Poison() {
  const GroupId group = AnyGroup();
  Host& host = Caller(group);
  if (!host.running()) return;
  host.Propose({.group = group,
                .smid = Smid{1 + random_.Below(kSmids - 1)},
                .timeout = 4 * cluster_.lease(),
                .with_context = random_.Chance(0.5),
                .poison = true});
}

// Without poison it names a command that has been executed, which must be refused. Old releases
// could make every member fail there, and the checker knows only one history.
void Faults::SkipSomething() {
  const GroupId group = AnyGroup();
  Host& host = Caller(group);
  if (!host.running()) return;
  const GroupStatus status = host.StatusOf(group);
  const Position position = status.failing_command.value_or(Position{status.executed_instance, 0});
  const bool is_poison = cluster_.checker().releases().IsPoison(group, position);
  const bool may_roll_back =
      std::ranges::count(release_kinds_, &Faults::RollBack, &Kind::inject) > 0;
  if (!is_poison && (status.failing_command || may_roll_back)) return;
  host.Skip(group, position, {Duration(1) + 2 * Outage(), is_poison && random_.Chance(0.5)});
}

void Faults::Diverge() {
  if (!std::exchange(diverged_, true)) Victim().temper().buggy_group = AnyGroup();
}

void Faults::Compare() {
  const GroupId group = AnyGroup();
  Host& host = Caller(group);
  if (host.running()) host.Compare(group, Duration(1) + 2 * Outage());
}

void Faults::MisleadClock() {
  Duration& offset = cluster_[wrong_clock_].hardware().wall_offset;
  if (abs(offset) > std::chrono::days(100)) return;
  const Duration step = std::chrono::days(random_.OneOf({365, 365, -365}));
  offset += step;
  Later(2 * Outage(), [&offset, step] { offset -= step; });
}

}  // namespace synod::sim
