#include "bench/cluster.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>

#include "bench/messages.h"
#include "bench/replica.h"

namespace bench {
namespace {

using nlohmann::json;

constexpr std::chrono::seconds kPatience{90};
constexpr std::chrono::milliseconds kSettle{250};

}  // namespace

Cluster::Port::Port() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* raw = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  Require(bind(socket_, raw, size) == 0 && getsockname(socket_, raw, &size) == 0 &&
              setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0,
          "cannot reserve a loopback port");
  number_ = ntohs(address.sin_port);
}

Cluster::Port::~Port() { close(socket_); }

Cluster::Cluster(const std::filesystem::path& parent, std::uint64_t groups, MachineKind machine,
                 synod::Options options)
    : machine_(machine), options_(std::move(options)), directory_(parent) {
  options_.group_count = groups;
  for (const Port& port : ports_) {
    options_.members.push_back(
        {synod::NodeId{options_.members.size() + 1}, "127.0.0.1:" + std::to_string(port.number())});
  }
  for (std::size_t node = 0; node < kNodes; ++node) Start(node);
}

void Cluster::Start(std::size_t node) {
  const std::string id = std::to_string(node + 1);
  options_.node_id = synod::NodeId{node + 1};
  options_.data_dir = directory_.path() / id;
  nodes_.at(node) = std::make_unique<Child>("node " + id, [&] { RunReplica(options_, machine_); });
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
    for (std::size_t node = 0; node < kNodes; ++node) {
      now.push_back(Ask(node, "list_led").get<std::vector<std::uint64_t>>());
      led.insert(now.back().begin(), now.back().end());
    }
    if (led.size() == options_.group_count && now == before) return now;
    before = std::move(now);
    std::this_thread::sleep_for(kSettle);
  }
  throw std::runtime_error("some groups found no lasting master");
}

Tally Cluster::Run(const std::vector<Load>& loads) {
  for (std::size_t i = 0; i < kNodes; ++i) {
    if (loads[i].callers > 0) nodes_[i]->Send(json{{"do", "load"}, {"load", loads[i]}}.dump());
  }
  Tally total;
  for (std::size_t i = 0; i < kNodes; ++i) {
    if (loads[i].callers == 0) continue;
    const std::chrono::seconds timeout = kPatience + std::chrono::seconds(loads[i].seconds);
    total.Merge(json::parse(nodes_[i]->Receive(timeout)).get<Tally>());
  }
  return total;
}

std::vector<std::vector<Audit>> Cluster::Verify(const Ledgers& acknowledged) {
  std::vector<std::vector<Audit>> audits;
  for (std::size_t node = 0; node < kNodes; ++node) {
    audits.push_back(Ask(node, "audit").get<std::vector<Audit>>());
    Ledgers executed;
    for (const Audit& audit : audits.back()) executed.emplace(executed.size(), audit.ledger);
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

}  // namespace bench
