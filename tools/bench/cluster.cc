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

// Takes a replica's word if it has executed some of the group's values in doubt.
void SettleDoubt(const Doubts& doubts, std::uint64_t group, const Ledger& found, Ledger& expected) {
  const auto doubted = doubts.find(group);
  if (doubted == doubts.end()) return;
  if (found.count > expected.count && found.count <= expected.count + doubted->second) {
    expected = found;
  }
}

}  // namespace

Cluster::Cluster(const std::filesystem::path& parent, std::uint64_t groups, MachineKind machine,
                 synod::Options options, Topology topology)
    : machine_(machine),
      count_costs_(topology.count_costs),
      founders_(topology.nodes),
      options_(std::move(options)),
      directory_(parent),
      ports_(topology.nodes + topology.joiners),
      relay_ports_(topology.round_trip.count() > 0 ? topology.nodes : 0),
      nodes_(topology.nodes) {
  options_.group_count = groups;
  for (std::size_t node = 0; node < founders_; ++node) {
    const Port& port = (relay_ports_.empty() ? ports_ : relay_ports_)[node];
    options_.members.push_back({synod::NodeId{node + 1}, port.address()});
  }
  for (std::size_t node = 0; node < relay_ports_.size(); ++node) {
    relays_.push_back(std::make_unique<Child>(
        "a relay", [&] { RunRelay(relay_ports_[node], ports_[node], topology.round_trip / 2); }));
  }
  for (std::size_t node = 0; node < nodes_.size(); ++node) Start(node);
}

void Cluster::Start(std::size_t node) {
  const std::string id = std::to_string(node + 1);
  synod::Options options = options_;
  options.node_id = synod::NodeId{node + 1};
  options.listen_address = ports_.at(node).address();
  options.data_dir = directory_.path() / id;
  options.join = node >= founders_;
  if (options.join) options.members.push_back({options.node_id, options.listen_address});
  nodes_.at(node) =
      std::make_unique<Child>("node " + id, [&] { RunReplica(options, machine_, count_costs_); });
}

std::size_t Cluster::Join() {
  nodes_.emplace_back();
  Start(nodes_.size() - 1);
  return nodes_.size() - 1;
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
    for (std::size_t node = 0; node < founders_; ++node) {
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
  for (std::size_t i = 0; i < loads.size(); ++i) {
    if (loads[i].callers > 0) nodes_[i]->Send(json{{"do", "load"}, {"load", loads[i]}}.dump());
  }
  Tally total;
  for (std::size_t i = 0; i < loads.size(); ++i) {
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
  std::vector<std::vector<Audit>> audits(nodes_.size());
  for (std::size_t node = 0; node < nodes_.size(); ++node) Ask(node, "audit").get_to(audits[node]);
  for (std::uint64_t group = 0; group < options_.group_count; ++group) {
    const Audit* first = nullptr;
    std::size_t replicas = 0;
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      const Audit& audit = audits[node].at(group);
      if (!audit.held) continue;
      if (replicas++ == 0) {
        first = &audit;
        SettleDoubt(doubts, group, audit.ledger, acknowledged[group]);
      }
      std::string difference = Compare({{group, acknowledged[group]}}, {{group, audit.ledger}});
      if (difference.empty() && audit.state_hash != first->state_hash) {
        difference = "its values are not those of the first member";
      }
      if (!difference.empty()) {
        throw std::runtime_error(nodes_[node]->name() + " differs: " + difference);
      }
    }
    if (replicas != founders_) {
      throw std::runtime_error("group " + std::to_string(group) + " has " +
                               std::to_string(replicas) + " replicas");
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
