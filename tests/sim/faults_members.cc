// Random changes of members, groups and addresses, and lost disks.
#include <algorithm>
#include <string>

#include "sim/faults.h"
#include "sim/margin.h"

namespace synod::sim {
namespace {

constexpr std::size_t kMaxCreatedGroups = 6;

}  // namespace

void Faults::StartChanges(bool losses) {
  const auto add = [&](double chance, int weight, std::initializer_list<Kind> kinds) {
    if (!random_.Chance(chance)) return;
    for (; weight > 0; --weight) change_kinds_.insert(change_kinds_.end(), kinds);
  };
  const bool places = cluster_.config().replicas != 0;
  add(places ? 0.2 : 0.75, 4, {{"fault: members changed", &Faults::ChangeMembers}});
  add(0.5, 2, {{"fault: left groups dropped", &Faults::DropLeftGroups}});
  add(0.3, 1,
      {{"fault: backup", &Faults::TakeBackup}, {"fault: cluster asked about", &Faults::AskAround}});
  add(0.1, 1, {{"fault: node drained", &Faults::DrainNode}});
  add(places ? 0.1 : 0.4, 2, {{"fault: all groups changed", &Faults::ChangeAllGroups}});
  add(0.45, 2,
      {{"fault: group created", &Faults::CreateGroup},
       {"fault: group destroyed", &Faults::DestroyGroup}});
  add(0.2, 1, {{"fault: node moved", &Faults::MoveNode}});
  add(0.05, 1, {{"fault: all nodes moved", &Faults::MoveAllNodes}});
  add(losses ? 0.5 : 0, 2, {{"fault: disk at risk of a wipe", &Faults::Wipe}});
  add(losses ? 0.4 : 0, 2, {{"fault: disk at risk of damage", &Faults::Damage}});
  add(losses ? 0.3 : 0, 2, {{"fault: checkpoint in use at risk", &Faults::DamageCheckpointInUse}});
  Strike(change_kinds_, cluster_.lease() * random_.OneOf({1, 2, 6}) / 2);
}

GroupId Faults::AnyGroup() { return random_.OneOf(cluster_.checker().groups()); }

// More often than not, a member that is running.
Host& Faults::Caller(GroupId group) {
  const GroupMembers& members = cluster_.checker().LatestMembers(group);
  NodeId id = random_.OneOf(cluster_.nodes());
  while (!(IsMember(members, id) && cluster_[id].running()) && random_.Chance(0.7)) {
    id = random_.OneOf(cluster_.nodes());
  }
  return cluster_[id];
}

// Mostly one that makes sense in the group.
Call Faults::AnyChange(GroupId group) {
  using enum MemberChange::Kind;
  const GroupMembers& members = cluster_.checker().LatestMembers(group);
  std::vector<NodeId> outsiders = cluster_.nodes();
  std::erase_if(outsiders, [&](NodeId id) { return IsMember(members, id); });
  const auto pick = [&](const std::vector<NodeId>& apt) {
    if (random_.Chance(0.01)) return NodeId{};
    return random_.OneOf(apt.empty() || random_.Chance(0.2) ? cluster_.nodes() : apt);
  };
  Call call{.group = group};
  MemberChange& change = call.change;
  change.kind = random_.OneOf(
      {kAddObserver, kAddVoter, kAddVoter, kPromote, kDemote, kRemove, kReplace, kReadmit});
  if (change.kind == kAddObserver || change.kind == kAddVoter) {
    change.node = pick(outsiders);
  } else {
    change.node = pick(change.kind == kPromote ? members.observers : members.voters);
  }
  if (change.kind == kReplace) change.replacement = pick(outsiders);
  call.force = random_.Chance(0.2);
  const Duration outage = Outage();  // Compilers order two draws in one expression differently.
  call.timeout = Duration(1) + outage * random_.OneOf({1, 4});
  return call;
}

void Faults::ChangeMembers() { ChangeMembersOf(AnyGroup()); }

// Sometimes several at once.
void Faults::ChangeMembersOf(GroupId group) {
  for (int calls = random_.OneOf({1, 1, 1, 2, 3}); calls > 0; --calls) {
    Host& host = Caller(group);
    Call call = AnyChange(group);
    call.kind = Call::Kind::kChange;
    if (random_.Chance(0.3)) {
      const std::uint64_t version = cluster_.checker().LatestMembers(group).version;
      call.if_version = std::max<std::uint64_t>(version + random_.OneOf({0, 1, 1, 1, 1, 2}), 1) - 1;
    }
    if (host.running() && CanAfford(cluster_, call)) host.ChangeMembers(call);
  }
  // A change takes a few round trips, so other faults seldom meet one by chance.
  if (kinds_.empty() || !random_.Chance(0.3)) return;
  const Duration trip = cluster_.network().weather().latency + Victim().hardware().disk.usual;
  Later(random_.UpTo(4 * trip), [this] {
    cluster_.world().Count("fault in the middle of a change");
    (this->*random_.OneOf(kinds_).inject)();
  });
}

void Faults::ChangeAllGroups() {
  const GroupId group = AnyGroup();
  Host& host = Caller(group);
  Call call = AnyChange(group);
  call.kind = Call::Kind::kChangeAll;
  if (host.running() && CanAfford(cluster_, call)) host.ChangeAllGroups(call);
}

void Faults::CreateGroup() {
  if (cluster_.checker().groups().size() >= cluster_.groups().size() + kMaxCreatedGroups) return;
  Host& host = cluster_[random_.OneOf(cluster_.nodes())];
  Call call{.timeout = Duration(1) + 4 * Outage(), .kind = Call::Kind::kCreate};
  const double share = random_.OneOf({0.3, 0.7, 1.0});
  for (const NodeId id : cluster_.nodes()) {
    if (!random_.Chance(id == host.id() ? 0.8 : share)) continue;
    (random_.Chance(0.85) ? call.members.voters : call.members.observers).push_back(id);
  }
  if (cluster_.config().replicas != 0 && random_.Chance(0.5)) call.members = {};
  if (host.running() && CanAfford(cluster_, call)) host.CreateGroup(call);
}

void Faults::DestroyGroup() {
  const std::vector<GroupId>& groups = cluster_.checker().groups();
  const std::size_t created = groups.size() - cluster_.groups().size();
  if (!random_.Chance(created == 0 ? 0.05 : 0.6)) return;
  const GroupId group = groups[groups.size() - 1 - (created == 0 ? 0 : random_.Below(created))];
  Host& host = Caller(group);
  if (host.running()) host.DestroyGroup({.group = group, .timeout = Duration(1) + 4 * Outage()});
}

// Those that are configured with its old address need a restart, which may not come soon.
void Faults::MoveNode() {
  if (cluster_[NodeId{1}].stray() != nullptr) return;
  addresses_moved_ = true;
  Host& host = Victim();
  host.Stop();
  cluster_.network().Move(host.id());
  Restart(host);
  for (const NodeId id : cluster_.nodes()) {
    Later(Outage(), [this, &other = cluster_[id]] {
      if (!other.HasOldAddresses() || random_.Chance(0.2)) return;
      other.Stop();
      Restart(other);
    });
  }
}

void Faults::MoveAllNodes() {
  if (cluster_[NodeId{1}].stray() != nullptr) return;
  addresses_moved_ = true;
  for (const NodeId id : cluster_.nodes()) {
    cluster_[id].Stop();
    cluster_.network().Move(id);
    Restart(cluster_[id]);
  }
}

Host* Faults::Expendable() {
  // An empty node cannot tell a second cluster from the first.
  if (cluster_[NodeId{1}].stray() != nullptr) return nullptr;
  for (int attempt = 0; attempt < 3; ++attempt) {
    Host& host = Victim();
    if (CanLoseDisk(cluster_, host.id())) return &host;
  }
  return nullptr;
}

// Founders that are all empty would found a new cluster, so the last of them has to join.
void Faults::PrepareToReturn(Host& host) {
  Checker& checker = cluster_.checker();
  Setup& setup = host.setup();
  const bool anchored = std::ranges::any_of(setup.members, [&](NodeId id) {
    return id != host.id() && id.value() <= cluster_.config().founders() && !checker.WasWiped(id) &&
           !checker.IsDamaged(id);
  });
  if (anchored && random_.Chance(0.7)) return;
  setup.join = true;
  setup.members = cluster_.nodes();
}

void Faults::Wipe() {
  Host* const host = Expendable();
  if (host == nullptr) return;
  cluster_.world().Count("fault: disk wiped");
  host->Wipe();
  PrepareToReturn(*host);
  Restart(*host);
}

void Faults::RestartIfDamageIsFound(Host& host) {
  Later(Outage(), [this, &host] {
    if (!host.HasFoundDamage()) return;
    host.Stop();
    Restart(host);
  });
}

}  // namespace synod::sim
