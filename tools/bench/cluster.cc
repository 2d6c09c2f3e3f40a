#include "bench/cluster.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>

#include "bench/clock.h"
#include "bench/messages.h"
#include "bench/relay.h"

namespace bench {
namespace {

using nlohmann::json;

constexpr std::chrono::seconds kPatience{90};
constexpr std::chrono::milliseconds kSettle{250};

// Takes a replica's word for the groups in which it executed some of the values in doubt.
void SettleDoubts(const Doubts& doubts, const Ledgers& executed, Ledgers& acknowledged) {
  for (const auto& [group, doubted] : doubts) {
    const Ledger& found = executed.at(group);
    Ledger& expected = acknowledged[group];
    if (found.count > expected.count && found.count <= expected.count + doubted) expected = found;
  }
}

}  // namespace

Cluster::Cluster(const std::filesystem::path& parent, std::uint64_t groups, MachineKind machine,
                 synod::Options options, Topology topology)
    : machine_(machine),
      count_costs_(topology.count_costs),
      options_(std::move(options)),
      directory_(parent),
      ports_(topology.nodes),
      relay_ports_(topology.round_trip.count() > 0 ? topology.nodes : 0),
      nodes_(topology.nodes) {
  options_.group_count = groups;
  for (const Port& port : relay_ports_.empty() ? ports_ : relay_ports_) {
    options_.members.push_back({synod::NodeId{options_.members.size() + 1}, port.address()});
  }
  for (std::size_t node = 0; node < relay_ports_.size(); ++node) {
    relays_.push_back(std::make_unique<Child>(
        "a relay", [&] { RunRelay(relay_ports_[node], ports_[node], topology.round_trip / 2); }));
  }
  for (std::size_t node = 0; node < nodes_.size(); ++node) Start(node);
}

void Cluster::Start(std::size_t node) {
  const std::string id = std::to_string(node + 1);
  options_.node_id = synod::NodeId{node + 1};
  options_.listen_address = ports_.at(node).address();
  options_.data_dir = directory_.path() / id;
  nodes_.at(node) =
      std::make_unique<Child>("node " + id, [&] { RunReplica(options_, machine_, count_costs_); });
}

json Cluster::Ask(std::size_t node, const std::string& verb) { return Ask(node, verb, json()); }

json Cluster::Ask(std::size_t node, const std::string& verb, json arguments) {
  arguments["do"] = verb;
  nodes_.at(node)->Send(arguments.dump());
  return json::parse(nodes_.at(node)->Receive(kLongestWait + kPatience));
}

Cluster::Masters Cluster::AwaitMasters() {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (Masters before; std::chrono::steady_clock::now() < deadline;) {
    Masters now;
    std::set<std::uint64_t> led;
    std::size_t claims = 0;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      now.push_back(Ask(node, "list_led").get<std::vector<std::uint64_t>>());
      led.insert(now.back().begin(), now.back().end());
      claims += now.back().size();
    }
    const auto [fewest, most] = std::ranges::minmax(now | std::views::transform(std::ranges::size));
    const bool even = most <= fewest + 1;
    if (claims == led.size() && claims == options_.group_count && even && now == before) return now;
    before = std::move(now);
    std::this_thread::sleep_for(kSettle);
  }
  throw std::runtime_error("some groups found no lasting master");
}

Tally Cluster::Run(const std::vector<Load>& loads) {
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    if (loads[i].callers > 0) nodes_[i]->Send(json{{"do", "load"}, {"load", loads[i]}}.dump());
  }
  Tally total;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    if (loads[i].callers == 0) continue;
    const auto timeout =
        kPatience + std::chrono::ceil<std::chrono::seconds>(Seconds(loads[i].seconds));
    total.Merge(json::parse(nodes_[i]->Receive(timeout)).get<Tally>());
  }
  return total;
}

Tally Cluster::Run(std::size_t node, const Load& load) {
  std::vector<Load> loads(nodes_.size());
  loads.at(node) = load;
  return Run(loads);
}

void Cluster::Begin(std::size_t node, const Load& load) {
  Ask(node, "begin_load", {{"load", load}});
}

Tally Cluster::End(std::size_t node) { return Ask(node, "end_load").get<Tally>(); }

std::vector<Vitals> Cluster::TakeVitals() {
  std::vector<Vitals> vitals(nodes_.size());
  for (std::size_t node = 0; node < nodes_.size(); ++node) Ask(node, "vitals").get_to(vitals[node]);
  return vitals;
}

std::vector<Costs> Cluster::ReadCosts() {
  std::vector<Costs> costs(nodes_.size());
  for (std::size_t node = 0; node < nodes_.size(); ++node) Ask(node, "costs").get_to(costs[node]);
  return costs;
}

std::vector<std::vector<Audit>> Cluster::Verify(Ledgers acknowledged, const Doubts& doubts) {
  std::vector<std::vector<Audit>> audits;
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    audits.push_back(Ask(node, "audit").get<std::vector<Audit>>());
    Ledgers executed;
    for (const Audit& audit : audits.back()) executed.emplace(executed.size(), audit.ledger);
    if (node == 0) SettleDoubts(doubts, executed, acknowledged);
    std::string difference = Compare(acknowledged, executed);
    if (difference.empty() && !std::ranges::equal(audits.front(), audits.back(), {},
                                                  &Audit::state_hash, &Audit::state_hash)) {
      difference = "its files are not those of node 1";
    }
    if (!difference.empty()) {
      throw std::runtime_error(nodes_[node]->name() + " differs: " + difference);
    }
  }
  return audits;
}

std::size_t MasterOf(std::uint64_t group, const Cluster::Masters& masters) {
  std::size_t node = 0;
  while (std::ranges::count(masters.at(node), group) == 0) ++node;
  return node;
}

std::vector<Load> SplitCallers(const Workload& workload, const Cluster::Masters& masters,
                               double seconds) {
  std::vector<Load> loads;
  std::size_t groups = 0;
  std::size_t placed = 0;
  for (const std::vector<std::uint64_t>& led : masters) {
    groups += led.size();
    loads.push_back(LoadOf(workload, led, seconds));
    loads.back().callers = workload.callers * groups / workload.groups - placed;
    placed += loads.back().callers;
  }
  return loads;
}

}  // namespace bench
