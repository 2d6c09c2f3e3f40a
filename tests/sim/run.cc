#include "sim/run.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "sim/clients.h"
#include "sim/cluster.h"
#include "sim/faults.h"
#include "sim/idleness.h"
#include "sim/margin.h"
#include "sim/operator.h"
#include "sim/placement.h"
#include "sim/progress.h"

namespace synod::sim {
namespace {

using std::chrono::milliseconds;

// The fastest clock then runs 4.9% faster than the slowest.
constexpr std::int64_t kMaxDriftPpm = 24'000;

void ChooseCheckpoints(Random& random, Config& config) {
  using enum MachineKind;
  const auto size = [&](std::initializer_list<std::uint64_t> sizes) { return random.OneOf(sizes); };
  config.checkpoints.transfer_timeout = config.lease * random.OneOf({2, 4, 8});
  if (random.Chance(0.85)) {
    config.checkpoints = {.every_commands = size({1, 5, 20, 1000}),
                          .every_bytes = size({300, 5000, 1 << 20}),
                          .retain_bytes = size({0, 0, 500, 20'000, 1 << 20}),
                          .log_budget_bytes = config.segment_bytes * size({2, 4, 1000}),
                          .max_concurrent = random.OneOf({1, 2, 8}),
                          .transfer_bytes_per_second = size({200'000, 200 << 20}),
                          .transfer_timeout = config.checkpoints.transfer_timeout,
                          .max_pinned_bytes = size({0, 100'000, 1 << 30})};
  }
  config.disk_reserve_bytes = size({0, 16 << 10, 128 << 10});
  for (MachineKind& kind : config.machines) {
    kind = random.OneOf({kInMemory, kInMemory, kWritesEachCommand, kWritesEachBatch});
  }
  if (random.Chance(0.15)) config.machines.fill(kInMemory);
  if (random.Chance(0.12)) config.machines.at(random.Below(kSmids)) = kNoSnapshots;
  config.state_bytes =
      config.tuning.page_bytes < 1000 ? size({0, 20, 400}) : size({0, 100, 12'000});
}

Config ChooseConfig(Random& random, bool changing) {
  const auto size = [&](std::initializer_list<std::size_t> sizes) { return random.OneOf(sizes); };
  Config config;
  config.nodes = size({1, 2, 3, 3, 3, 3, 4, 5, 5});
  if (changing) {
    config.nodes = size({1, 2, 3, 3, 4, 4, 4, 5, 5, 6, 7});
    config.joiners =
        config.nodes - std::min<std::uint64_t>(config.nodes, size({1, 1, 2, 3, 3, 3, 4, 5, 7}));
  }
  config.groups =
      random.Chance(changing ? 0.02 : 0.05) ? 12 + random.Below(30) : 1 + random.Below(4);
  config.lease = milliseconds(random.OneOf({100, 100, 200, 200, 400, 1000}));
  config.segment_bytes = size({16 << 10, 64 << 10, 64 << 10, 256 << 10});
  if (random.Chance(0.8)) {
    config.tuning = {.window_instances = size({1, 2, 4, 256}),
                     .window_bytes = size({1, 500, 1 << 20}),
                     .page_bytes = size({1, 300, 5000, 1 << 20}),
                     .batch_bytes = size({1, 200, 1 << 20}),
                     .max_elections = size({1, 2, 512}),
                     .max_fetches = size({1, 2, 16}),
                     .round_ticks = size({1, 3, 256}),
                     .inline_send_bytes = size({0, 500, 64 << 10}),
                     .inline_rounds = random.OneOf({0, 1, 2})};
  }
  if (random.Chance(0.4)) {
    config.limits = {.max_value_bytes = 20'000,
                     .max_in_flight_bytes = size({1, 500, 20'000}),
                     .max_waiters = size({1, 4, 1000}),
                     .max_wait = config.lease * random.OneOf({1, 2, 12}) / 2};
  }
  if (random.Chance(0.3)) {
    config.limits.max_value_bytes = 20'000;
    config.memory_budget_bytes = size({32 << 10, 128 << 10, 1 << 20});
  }
  ChooseCheckpoints(random, config);
  config.machines_name_cluster = random.Chance(0.6);
  config.scrub_bytes_per_second = size({0, 1 << 20, 64 << 20, 64 << 20});
  config.scrub_interval = config.lease * random.OneOf({3, 10, 10'000});
  config.digest_interval = config.lease * random.OneOf({0, 1, 4, 4, 10'000});
  if (random.Chance(0.3)) config.tuning.max_copy_bytes = 0;
  config.machines_delete_files = random.Chance(0.8);
  if (random.Chance(0.5)) {
    config.request_ids = {.keep = config.lease * random.OneOf({2, 10, 10'000}),
                          .max_bytes = size({500, 3000, 1 << 20})};
  }
  config.commands_per_wake_up = size({0, 0, 4, 20});
  return config;
}

void ChoosePlacement(Random& random, Config& config) {
  config.nodes = random.OneOf({2, 3, 4, 4, 4, 5, 5, 5, 6, 6, 7, 9, 12});
  config.joiners =
      config.nodes - std::min<std::uint64_t>(config.nodes, random.OneOf({1, 3, 3, 3, 5}));
  config.groups = 1 + random.Below(random.OneOf({3, 6, 12}));
  config.replicas = random.OneOf({1, 2, 3, 3, 3, 3, 5});
  config.zones = random.OneOf({0, 0, 2, 3, 3});
  config.replace_after = config.lease * random.OneOf({2, 5, 10});
  config.max_moves = random.OneOf({1, 2, 8});
}

void PrintConfig(const Config& config, const World& world) {
  const Tuning& tuning = config.tuning;
  world.Print(config.nodes, " nodes of which ", config.joiners, " join, ", config.groups,
              " groups, lease ", config.lease.count(), " ms, segments of ", config.segment_bytes,
              ", window ", tuning.window_instances, "/", tuning.window_bytes, ", page ",
              tuning.page_bytes, ", batch ", tuning.batch_bytes, ", elections ",
              tuning.max_elections, ", fetches ", tuning.max_fetches, ", ticks ",
              tuning.round_ticks, ", sending ", tuning.inline_send_bytes, ", inline ",
              tuning.inline_rounds, ", in flight ", config.limits.max_in_flight_bytes, ", waiters ",
              config.limits.max_waiters, ", wait ", config.limits.max_wait.count(), " ms");
  world.Print(config.replicas, " replicas in ", config.zones, " zones, replaced after ",
              config.replace_after.count(), " ms, ", config.max_moves, " moves at once");
  const Checkpoints& saving = config.checkpoints;
  std::string machines;
  for (const MachineKind kind : config.machines) machines += Text(static_cast<int>(kind));
  world.Print("checkpoints every ", saving.every_commands, "/", saving.every_bytes, ", retain ",
              saving.retain_bytes, ", log budget ", saving.log_budget_bytes, ", concurrent ",
              saving.max_concurrent, ", rate ", saving.transfer_bytes_per_second, ", timeout ",
              saving.transfer_timeout.count(), " ms, pinned ", saving.max_pinned_bytes,
              ", reserve ", config.disk_reserve_bytes, ", memory ", config.memory_budget_bytes,
              ", machine kinds ", machines, " of ", config.state_bytes, " bytes");
}

void SetClocks(Cluster& cluster) {
  Random& random = cluster.world().random();
  const Duration skew = random.OneOf({milliseconds(50), milliseconds(1500), milliseconds(10'000)});
  for (const NodeId id : cluster.nodes()) {
    Hardware& hardware = cluster[id].hardware();
    hardware.drift_ppm = kMaxDriftPpm * random.OneOf({-4, -4, -1, 0, 2, 4, 4}) / 4;
    hardware.wall_offset = random.UpTo(skew);
  }
}

std::vector<NodeId> ChooseMajority(Cluster& cluster) {
  std::vector<NodeId> nodes = cluster.nodes();
  while (nodes.size() > cluster.nodes().size() / 2 + 1) {
    std::erase(nodes, cluster.world().random().OneOf(nodes));
  }
  return nodes;
}

// Each knows a founder, and perhaps some others.
void IntroduceJoiners(Cluster& cluster) {
  Random& random = cluster.world().random();
  for (const NodeId id : cluster.nodes()) {
    Setup& setup = cluster[id].setup();
    if (!setup.join) continue;
    const NodeId founder{1 + random.Below(cluster.config().founders())};
    setup.members = cluster.nodes();
    std::erase_if(setup.members, [&](NodeId other) {
      return other != id && other != founder && random.Chance(0.8);
    });
  }
}

// As most clusters begin: the founder adds the others to every group.
void Grow(Cluster& cluster) {
  for (const NodeId id : cluster.nodes()) {
    if (!cluster[id].setup().join) continue;
    cluster.Await(cluster[NodeId{1}].ChangeAllGroups({.timeout = 20 * cluster.lease(),
                                                      .change = {MemberChange::Kind::kAddVoter, id},
                                                      .kind = Call::Kind::kChangeAll}));
  }
}

// Shows that those who were added or admitted again really vote.
void DoWithoutSomeNodes(Cluster& cluster) {
  std::vector<NodeId> rest = cluster.nodes();
  for (int attempt = 0; attempt < 3 && rest.size() > 1; ++attempt) {
    std::vector<NodeId> fewer = rest;
    const NodeId id = cluster.world().random().OneOf(rest);
    std::erase(fewer, id);
    if (!HoldEveryMajority(cluster, fewer)) continue;
    cluster[id].CutPower();
    rest = fewer;
  }
  if (rest == cluster.nodes()) return;
  cluster.world().Count("minority lost after the changes");
  DemandService(cluster, rest);
  Heal(cluster, cluster.nodes());
}

void CountRepairs(Cluster& cluster) {
  for (const NodeId id : cluster.nodes()) {
    if (!cluster[id].up()) continue;
    const Repairs repairs = cluster[id].StatusOfNode().repairs;
    if (repairs.values > 0) cluster.world().Count("repaired: values");
    if (repairs.records > 0) cluster.world().Count("repaired: records");
    if (repairs.checkpoints > 0) cluster.world().Count("repaired: checkpoints");
    if (repairs.replicas > 0) cluster.world().Count("repaired: replicas");
  }
}

// Each demand builds on the one before, so a group that has stalled ends the run.
void DemandRecovery(Cluster& cluster, Clients& clients, bool changing) {
  const auto stalled = [&] {
    const auto has_ended = [&] { return !HasStalled(cluster); };
    return cluster.checker().Excuse(
        HasStalled(cluster) && !cluster.RunUntil(has_ended, 20 * cluster.lease()),
        "a group without a good copy stalls, and says why");
  };
  DemandOneCluster(cluster);
  DemandService(cluster, cluster.nodes());
  clients.Stop();
  for (const NodeId id : cluster.nodes()) cluster[id].StopTwin();
  if (stalled()) return;
  const bool places = cluster.config().replicas != 0;
  if (places) DemandPlacement(cluster);
  DemandConvergence(cluster);
  if (changing) {
    if (cluster.world().random().Chance(0.3)) DoWithoutSomeNodes(cluster);
    if (places) DemandPlacement(cluster);
    DemandService(cluster, cluster.nodes());  // The last change may have come after the first.
    DemandRefusals(cluster);
    DemandConvergence(cluster);
  }
  if (stalled()) return;
  DemandAgreement(cluster);
  // A member that has no room for a copy cannot give one.
  if (changing && cluster.config().tuning.max_copy_bytes != 0 &&
      cluster.world().random().Chance(0.3)) {
    DemandBackup(cluster);
  }
  DemandTidiness(cluster);
  if (stalled()) return;
  DemandSilence(cluster, 3 * cluster.lease());
}

void Simulate(Cluster& cluster, bool changing) {
  World& world = cluster.world();
  Random& random = world.random();
  SetClocks(cluster);
  IntroduceJoiners(cluster);
  cluster.StartAll();
  // A majority owes progress only if all the founding members have met.
  const bool founded = random.Chance(0.7);
  if (founded) DemandService(cluster, cluster.nodes());
  const bool places = cluster.config().replicas != 0;
  if (founded && !places && cluster.config().founders() == 1 && random.Chance(0.7)) Grow(cluster);
  const bool listed = founded && places && random.Chance(0.7);
  if (listed) DemandRoster(cluster);
  if (listed && random.Chance(0.5)) DemandPlacement(cluster);

  Clients clients(cluster, cluster.lease() / random.OneOf({2, 5, 12}));
  Faults faults(cluster);
  clients.Start();
  faults.Start();
  if (changing) faults.StartChanges(/*losses=*/founded);
  if (listed) faults.StartPlacement();
  if (founded && !changing && random.Chance(0.5)) faults.StartRot();
  if (founded && random.Chance(0.6)) faults.StartMistakes(changing);
  if (founded && random.Chance(0.6)) faults.StartReleases(changing);
  cluster.RunFor(cluster.lease() * random.OneOf({6, 12, 24}));
  faults.Stop();

  if (random.Chance(0.5)) clients.Stop();
  // Pages of one value or so catch up no faster than clients write, and a slow master that has one
  // value in flight commits no faster, so their load has to end.
  const Tuning& tuning = cluster.config().tuning;
  if (tuning.page_bytes < 1000 || (tuning.batch_bytes == 1 && tuning.window_bytes == 1)) {
    world.Schedule(10 * cluster.lease(), [&] {
      cluster.checker().Excuse(clients.active(), "clients stop for tiny pages or windows");
      clients.Stop();
    });
  }
  const auto is_hurt = [&](NodeId id) {
    return cluster.checker().WasWiped(id) || cluster[id].damaged();
  };
  const bool any_majority_serves =
      !faults.needs_everyone() && std::ranges::none_of(cluster.nodes(), is_hurt);
  if (founded && !changing && any_majority_serves && cluster.nodes().size() > 2 &&
      random.Chance(0.5)) {
    world.Count("majority healed first");
    const std::vector<NodeId> majority = ChooseMajority(cluster);
    Heal(cluster, majority);
    DemandService(cluster, majority);
  }
  Heal(cluster, cluster.nodes());
  DemandRecovery(cluster, clients, changing);
  CountRepairs(cluster);
  for (const NodeId id : cluster.nodes()) cluster[id].Stop();
}

}  // namespace

Report RunSeed(std::uint64_t seed, bool print_trace) {
  Random random(HashNumber(seed, 0));
  const bool changing = random.Chance(0.5);
  Config config = ChooseConfig(random, changing);
  if (changing && random.Chance(0.35)) ChoosePlacement(random, config);
  Cluster cluster(config, random.Next(), print_trace);
  World& world = cluster.world();
  PrintConfig(config, world);
  Simulate(cluster, changing);
  Report report{cluster.checker().violation(), world.trace_hash(), world.totals()};
  for (const auto& [name, count] : cluster.checker().excuses()) report.totals[name] = count;
  report.totals["steps"] = world.steps();
  return report;
}

}  // namespace synod::sim
