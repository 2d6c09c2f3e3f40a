#include "kv/server.h"

#include <glog/logging.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "kv/connection.h"
#include "kv/memory_budget.h"
#include "kv/resp.h"
#include "listener.h"

namespace kv {
namespace {

using asio::ip::tcp;
using synod::Status;

// Slow clients are dropped only once another has waited this long for memory.
constexpr std::uint64_t kTicksOfShortage = std::chrono::milliseconds(500) / Connection::kTick;

class AsioServer final : public Server {
 public:
  explicit AsioServer(const ServerOptions& options)
      : options_(options),
        budgets_{.memory = MemoryBudget(options.port.memory_bytes)},
        facts_{.memory = budgets_.memory, .max_clients = options_.port.max_clients} {}

  Status Bind() {
    const samples::ClientPort& port = options_.port;
    Status bound =
        listener_.Bind(port.host, port.port, port.address, samples::Listener::Prefer::kFirst);
    if (!bound.ok()) return bound;
    return samples::CheckNotOpenToStrangers(port, listener_.socket(), options_.insecure_network);
  }

  void Serve(synod::PNode& node) override {
    holdings_.emplace(node);
    ScheduleTick();
    listener_.Serve([this, &node](tcp::socket socket) { Admit(std::move(socket), node); });
  }

 private:
  void Admit(tcp::socket socket, synod::PNode& node) {
    asio::error_code ignored;
    if (connections_.size() >= options_.port.max_clients) DropOldestStranger();
    if (connections_.size() >= options_.port.max_clients) {
      socket.send(asio::buffer(ErrorReply("ERR max number of clients reached")), 0, ignored);
      return;
    }
    std::ignore = socket.set_option(tcp::no_delay(true), ignored);
    std::ignore = socket.set_option(tcp::socket::keep_alive(true), ignored);
    const auto forget = [this, number = ++admitted_] {
      connections_.erase(number);
      facts_.clients = connections_.size();
    };
    const auto connection = std::make_shared<Connection>(
        std::move(socket), admitted_, node, *holdings_, options_, facts_, budgets_, forget);
    connections_.emplace(admitted_, connection);
    facts_.clients = connections_.size();
    connection->Pump();
  }

  // Those without the password cannot keep out those who have it.
  void DropOldestStranger() {
    const auto stranger = std::ranges::find_if(
        connections_, [](const auto& entry) { return !entry.second->authenticated(); });
    if (stranger != connections_.end()) stranger->second->Drop();
  }

  // Patience is counted in ticks, so a pause of this thread is not held against the clients.
  void ScheduleTick() {
    timer_.expires_after(Connection::kTick);
    timer_.async_wait([this](asio::error_code) {
      DropHogs();
      ScheduleTick();
    });
  }

  void DropHogs() {
    const bool shortage = budgets_.memory.Tick() >= kTicksOfShortage;
    std::vector<std::shared_ptr<Connection>> hogs;
    for (const auto& [number, connection] : connections_) {
      if (connection->Tick() && shortage) hogs.push_back(connection);
    }
    if (hogs.empty()) return;
    LOG(WARNING) << "dropping " << hogs.size()
                 << " slow clients that hold memory for which others wait; see --client_memory";
    facts_.dropped_clients += hogs.size();
    for (const std::shared_ptr<Connection>& hog : hogs) hog->Drop();
  }

  const ServerOptions options_;
  Budgets budgets_;
  ServerFacts facts_;
  std::optional<samples::Holdings> holdings_;
  asio::io_context io_;  // Outlives the sockets.
  samples::Listener listener_{io_};
  asio::steady_timer timer_{io_};
  std::uint64_t admitted_ = 0;
  std::map<std::uint64_t, std::shared_ptr<Connection>> connections_;  // The oldest first.
};

}  // namespace

synod::Result<std::unique_ptr<Server>> Server::Listen(const ServerOptions& options) {
  auto server = std::make_unique<AsioServer>(options);
  if (Status bound = server->Bind(); !bound.ok()) return bound;
  return server;
}

}  // namespace kv
