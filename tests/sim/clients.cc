#include "sim/clients.h"

namespace synod::sim {

void Clients::Start() {
  active_ = true;
  Burst();
}

GroupId Clients::ChooseGroup() {
  Random& random = cluster_.world().random();
  Checker& checker = cluster_.checker();
  const GroupId group = random.OneOf(checker.groups());
  return checker.IsDestroyed(group) ? random.OneOf(checker.groups()) : group;
}

// More often than not, a member.
Host& Clients::ChooseHost(GroupId group) {
  Random& random = cluster_.world().random();
  const GroupMembers& members = cluster_.checker().LatestMembers(group);
  NodeId id = random.OneOf(cluster_.nodes());
  while (!IsMember(members, id) && random.Chance(0.6)) id = random.OneOf(cluster_.nodes());
  return cluster_[id];
}

void Clients::Burst() {
  if (!active_) return;
  Random& random = cluster_.world().random();
  const GroupId group = ChooseGroup();
  Host& host = ChooseHost(group);
  if (host.running()) terms_[group] = host.StatusOf(group).term;
  if (host.running() && random.Chance(0.03)) host.PauseTrimming(random.Chance(0.35));
  for (int calls = random.OneOf({1, 1, 1, 1, 2, 3, 12}); calls > 0 && host.running(); --calls) {
    MakeCall(host, group);
  }
  cluster_.world().Schedule(random.UpTo(gap_), [this] { Burst(); });
}

void Clients::MakeCall(Host& host, GroupId group) {
  Random& random = cluster_.world().random();
  const Duration lease = cluster_.lease();
  const Receipt& last = last_receipts_[group];
  Call call{.group = group, .smid = Smid{1 + random.Below(kSmids)}};
  call.timeout =
      Duration(1) + random.UpTo(random.OneOf({lease / 50, lease, 4 * lease, 20 * lease}));
  const auto then = [this](const Call& ended) { OnEnd(ended); };
  if (random.Chance(0.1)) return MakeLogCall(host, call);
  if (random.Chance(0.35)) {
    call.consistency =
        random.OneOf({Consistency::kLinearizable, Consistency::kLease, Consistency::kLocal});
    if (random.Chance(0.3)) call.at_least = last.position;
    host.Read(call, then);
    return;
  }
  call.value_bytes = random.Chance(0.03) ? random.Below(20'000) : random.OneOf({0, 8, 8, 40, 300});
  call.with_context = random.Chance(host.Lists(group) ? 0.5 : 0.05);
  if (random.Chance(0.15)) call.if_term = random.Chance(0.5) ? last.term : terms_[group];
  if (random.Chance(0.05)) call.min_application_version = kApplicationVersion;
  if (call.value_bytes != 0 && random.Chance(0.2)) GiveRequestId(host, call);
  host.Propose(call, then);
}

// Half of them repeat a request, whatever became of it and through whichever node.
void Clients::GiveRequestId(Host& host, Call& call) {
  Random& random = cluster_.world().random();
  std::vector<Call>& recent = requests_[call.group];
  if (recent.empty() || random.Chance(0.5)) {
    Call first{.request_id = Text("request-", ++request_count_)};
    if (random.Chance(0.5)) {
      first.first_tried = kWallClockAtStart + cluster_.world().now() + host.hardware().wall_offset;
    }
    if (recent.size() == 8) recent.erase(recent.begin());
    recent.push_back(first);
    call.request_id = first.request_id;
    call.first_tried = first.first_tried;
    return;
  }
  const Call& first = random.OneOf(recent);
  call.request_id = first.request_id;
  call.first_tried = first.first_tried;
}

void Clients::MakeLogCall(Host& host, Call call) {
  Random& random = cluster_.world().random();
  const auto then = [this](const Call& ended) { OnEnd(ended); };
  const Position last = last_receipts_[call.group].position;
  const Position any{random.Below(last.instance + 4), random.OneOf({0U, 0U, 1U, 5U})};
  const Position edge{host.LastInspected(call.group).trimmed_instance + random.Below(2), 0};
  call.position = random.OneOf({Position{}, last, any, edge, page_ends_[call.group]});
  call.max_bytes = random.OneOf<std::size_t>({1, 100, 1 << 20});
  const std::uint64_t choice = random.Below(10);
  if (choice < 6) {
    host.ReadLog(call, then);
  } else if (choice < 8) {
    host.WaitFor(call, then);
  } else {
    host.Checkpoint(call, then);
  }
}

// Runs inside the node's callback. A read elsewhere straight after a success is the sharpest test
// of reads, but it is made from an event of its own, as another machine's would be.
void Clients::OnEnd(const Call& call) {
  if (call.succeeded() && call.is_proposal()) last_receipts_[call.group] = call.receipt;
  if (call.receipt.repeated) cluster_.world().Count("request repeated");
  if (call.succeeded() && call.kind == Call::Kind::kReadLog) page_ends_[call.group] = call.reached;
  if (!active_) return;
  World& world = cluster_.world();
  if (world.random().Chance(0.15)) {
    world.Count("call from a callback");
    MakeCall(cluster_[call.node], call.group);
  }
  if (!call.succeeded() || !world.random().Chance(0.15)) return;
  world.Schedule({}, [this, &call] {
    Random& random = cluster_.world().random();
    Host& host = ChooseHost(call.group);
    if (!host.running()) return;
    host.Read({.group = call.group,
               .smid = call.smid,
               .timeout = 2 * cluster_.lease(),
               .consistency = random.OneOf({Consistency::kLinearizable, Consistency::kLease})});
  });
}

}  // namespace synod::sim
