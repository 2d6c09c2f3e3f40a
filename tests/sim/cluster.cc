#include "sim/cluster.h"

#include <algorithm>
#include <utility>

namespace synod::sim {
namespace {

// Far more than any run needs. It turns a storm of messages into a failure.
constexpr std::uint64_t kMaxSteps = 20'000'000;

}  // namespace

Cluster::Cluster(const Config& config, std::uint64_t seed, bool print_trace)
    : config_(config), world_(seed, print_trace) {
  for (std::uint64_t group = 0; group < config.groups; ++group) groups_.emplace_back(group);
  for (std::uint64_t id = 1; id <= config.nodes; ++id) nodes_.emplace_back(id);
  network_.SetTap(
      [this](NodeId from, const Bytes& frame) { return auditor_.OnFrame(from, frame); });
  std::vector<NodeId> founders = nodes_;
  founders.resize(config.founders());
  for (const GroupId group : groups_) checker_.NoteFixedGroup(group, founders);
  checker_.KeepRequestIds(config.request_ids.keep);
  if (config.replicas != 0) {
    checker_.AllowPlacement(config.replicas, [this](NodeId id) { return config_.ZoneOf(id); });
  }
  for (const NodeId id : nodes_) {
    hosts_[id] = std::make_unique<Host>(id, config_, world_, network_, checker_,
                                        [this](Host& host) { CheckMasters(host); });
  }
}

void Cluster::StartAll() {
  for (auto& [id, host] : hosts_) host->Start();
}

void Cluster::Isolate(NodeId id) {
  for (const NodeId other : nodes_) network_.Cut(id, other);
}

void Cluster::Bury(NodeId id) {
  hosts_.at(id)->Bury();
  std::erase(nodes_, id);
  // As an operator would, for the nodes that are told to join through it.
  for (const NodeId other : nodes_) {
    Setup& setup = hosts_.at(other)->setup();
    if (setup.join && std::ranges::count(setup.members, id) != 0) setup.members = nodes_;
  }
}

NodeId Cluster::MasterOf(GroupId group) {
  for (auto& [id, host] : hosts_) {
    if (host->IsMaster(group)) return id;
  }
  return {};
}

bool Cluster::RunUntil(const std::function<bool()>& done, Duration limit) {
  const Duration end = world_.now() + limit;
  while (checker_.violation().empty()) {
    if (done()) return true;
    if (!world_.Step(end)) return done();
    checker_.Require(config_.large || world_.steps() < kMaxSteps, "the run takes too many steps");
  }
  return false;
}

void Cluster::RunFor(Duration duration) {
  RunUntil([] { return false; }, duration);
}

bool Cluster::Await(const Call& call) {
  RunUntil([&] { return !call.pending(); }, 2 * (call.timeout + lease()));
  checker_.Require(!call.pending(), "call ", call.id, " has not ended, long after its deadline");
  return call.succeeded();
}

// Time alone makes nobody master, so an overlap can begin only with a step of one of the two.
void Cluster::CheckMasters(Host& host) {
  if (config_.large) return;
  seen_master_.resize(checker_.groups().size());
  for (std::size_t index = 0; index < seen_master_.size(); ++index) {
    const GroupId group = checker_.groups()[index];
    NodeId& seen = seen_master_[index];
    if (!host.IsMaster(group)) {
      if (seen == host.id()) seen = {};
      continue;
    }
    for (auto& [id, other] : hosts_) {
      checker_.Require(id == host.id() || !other->IsMaster(group), "nodes ", host.id(), " and ", id,
                       " are both master of group ", group);
    }
    if (std::exchange(seen, host.id()) == host.id()) continue;
    const GroupStatus status = host.StatusOf(group);
    const Term term = status.term;
    world_.Count("master takes office");
    world_.Print("node ", host.id(), " is master of group ", group, " in term ", term);
    checker_.OnMaster(host.id(), group, term);
    checker_.OnLeading(host.id(), group, status);
    if (watch_) watch_(host, group);
  }
}

}  // namespace synod::sim
