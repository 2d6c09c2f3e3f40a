#include "bench/cluster.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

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

json Ask(Child& node, const std::string& verb) {
  node.Send(json{{"do", verb}}.dump());
  return json::parse(node.Receive(kPatience));
}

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

Cluster::Cluster(const std::filesystem::path& parent, std::uint64_t groups)
    : groups_(groups), directory_(parent) {
  synod::Options options;
  options.group_count = groups;
  for (const Port& port : ports_) {
    options.members.push_back(
        {synod::NodeId{options.members.size() + 1}, "127.0.0.1:" + std::to_string(port.number())});
  }
  for (const synod::Member& member : options.members) {
    const std::string id = std::to_string(member.id.value());
    options.node_id = member.id;
    options.data_dir = directory_.path() / id;
    nodes_.push_back(std::make_unique<Child>("node " + id, [&] { RunReplica(options); }));
  }
}

Cluster::Masters Cluster::AwaitMasters() {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (Masters before; std::chrono::steady_clock::now() < deadline;) {
    Masters now;
    std::set<std::uint64_t> led;
    for (const auto& node : nodes_) {
      now.push_back(Ask(*node, "list_led").get<std::vector<std::uint64_t>>());
      led.insert(now.back().begin(), now.back().end());
    }
    if (led.size() == groups_ && now == before) return now;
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

void Cluster::Verify(const Ledgers& acknowledged) {
  for (const auto& node : nodes_) {
    const std::string difference =
        Compare(acknowledged, Ask(*node, "list_executed").get<Ledgers>());
    if (!difference.empty()) throw std::runtime_error(node->name() + " differs: " + difference);
  }
}

}  // namespace bench
