#include "coordinator/server.h"

#include <glog/logging.h>

#include <algorithm>
#include <array>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/write.hpp>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "listener.h"
#include "open_files.h"
#include "synod/internal/http_server.h"

namespace coordinator {
namespace {

using asio::ip::tcp;

constexpr std::size_t kReadBytes = 65536;
constexpr std::chrono::seconds kLinger{2};

class Connection;

// What the connections share. Only the sockets' thread uses it.
struct Sockets {
  asio::io_context io;
  std::map<std::string, std::set<std::shared_ptr<Connection>>> by_address;
  std::size_t count = 0;
  std::array<char, kReadBytes> buffer{};  // Idle connections hold none of their own.
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, std::string address, Sockets& sockets, Service& service)
      : socket_(std::move(socket)),
        address_(std::move(address)),
        sockets_(sockets),
        service_(service) {}

  void Start() {
    sockets_.by_address[address_].insert(shared_from_this());
    ++sockets_.count;
    id_ = service_.Open(address_, [&io = sockets_.io, weak = weak_from_this()] {
      asio::post(io, [weak] {
        if (const std::shared_ptr<Connection> self = weak.lock()) self->Pump();
      });
    });
    Pump();
  }

 private:
  // Does all that can be done now. Runs after every event.
  void Pump(std::string_view input = {}) {
    if (!socket_.is_open()) return;
    bool wants_input = true;  // After the end it is read and dropped.
    if (!released_) {
      Turn turn = service_.Exchange(id_, input, sending_.empty());
      if (turn.dropped) return Close();
      if (!turn.output.empty()) output_ = std::move(turn.output);
      wants_input = turn.wants_input || turn.ended;
      if (turn.ended && !ended_) Linger();
    }
    if (wants_input && !reading_) Read();
    if (!sending_.empty()) return;
    if (!output_.empty()) return Send();
    if (!ended_) return;
    Release();
    asio::error_code ignored;
    std::ignore = socket_.shutdown(tcp::socket::shutdown_send, ignored);
  }

  // The service counts the output against its memory until this call.
  void Release() {
    if (!std::exchange(released_, true)) service_.Close(id_);
  }

  void Read() {
    reading_ = true;
    socket_.async_wait(tcp::socket::wait_read, [self = shared_from_this()](asio::error_code error) {
      self->reading_ = false;
      auto& buffer = self->sockets_.buffer;
      const std::size_t bytes = error ? 0 : self->socket_.read_some(asio::buffer(buffer), error);
      if (error && error != asio::error::would_block) return self->Close();
      const std::string_view input(buffer.data(), bytes);
      self->IsAbandonedHandshake(input) ? self->Close() : self->Pump(input);
    });
  }

  // A client that has given up on a stalled server may have its session elsewhere by now.
  bool IsAbandonedHandshake(std::string_view input) {
    if (input.empty() || std::exchange(greeted_, true) || StartsWithWord(input)) return false;
    char next = 0;
    asio::error_code error;
    socket_.receive(asio::buffer(&next, 1), tcp::socket::message_peek, error);
    return error == asio::error::eof;
  }

  void Send() {
    sending_ = std::exchange(output_, {});
    asio::async_write(socket_, asio::buffer(sending_),
                      [self = shared_from_this()](asio::error_code error, std::size_t) {
                        std::string().swap(self->sending_);
                        if (!self->socket_.is_open()) return self->Release();
                        error ? self->Close() : self->Pump();
                      });
  }

  // Closing with input unread resets the connection, which can destroy the last reply on its way.
  void Linger() {
    ended_ = true;
    linger_.expires_after(kLinger);
    linger_.async_wait([self = shared_from_this()](asio::error_code) { self->Close(); });
  }

  void Close() {
    if (!socket_.is_open()) return;
    if (sending_.empty()) Release();
    asio::error_code ignored;
    std::ignore = socket_.close(ignored);
    linger_.cancel();
    auto& neighbours = sockets_.by_address.at(address_);
    neighbours.erase(shared_from_this());
    if (neighbours.empty()) sockets_.by_address.erase(address_);
    --sockets_.count;
  }

  tcp::socket socket_;
  const std::string address_;
  Sockets& sockets_;
  Service& service_;
  asio::steady_timer linger_{sockets_.io};
  ClientId id_ = 0;
  bool greeted_ = false;
  bool reading_ = false;
  bool ended_ = false;  // The service has given its last output.
  bool released_ = false;
  std::string output_;   // Only the last output has to wait here.
  std::string sending_;  // Empty unless a write is under way.
};

std::size_t FilesForClients() {
  const rlim_t files = samples::RaiseFileLimit();
  return files - std::min(samples::kFilesForTheNode, files / 2);
}

// As ACLs name it: IPv4 even on an IPv6 port, and without a zone.
std::string NameOf(const asio::ip::address& address) {
  if (address.is_v4()) return address.to_string();
  const asio::ip::address_v6 v6(address.to_v6().to_bytes());
  return v6.is_v4_mapped() ? asio::ip::make_address_v4(asio::ip::v4_mapped, v6).to_string()
                           : v6.to_string();
}

class AsioServer final : public Server {
 public:
  explicit AsioServer(const Config& config)
      : max_per_address_(config.max_connections_per_address), max_connections_(FilesForClients()) {
    if (config.max_connections != 0) {
      max_connections_ = std::min(max_connections_, config.max_connections);
    }
  }

  // Like Java, it takes a name's IPv4 address if there is one.
  synod::Status Bind(const Address& address) {
    return listener_.Bind(address.host, std::to_string(address.port), address.ToString(),
                          samples::Listener::Prefer::kIpv4);
  }

  bool IsOnLoopback() { return synod::IsBoundToLoopback(listener_.socket()); }

  void Serve(Replica& replica) override {
    Tick(replica);
    listener_.Serve(
        [this, &replica](tcp::socket socket) { Admit(std::move(socket), replica.service()); });
  }

 private:
  void Tick(Replica& replica) {
    replica.Tick();
    ticker_.expires_after(replica.service().period());
    ticker_.async_wait([this, &replica](asio::error_code) { Tick(replica); });
  }

  void Admit(tcp::socket socket, Service& service) {
    asio::error_code error;
    const std::string address = NameOf(socket.remote_endpoint(error).address());
    if (error || socket.non_blocking(true, error)) return;
    std::ignore = socket.set_option(tcp::no_delay(true), error);
    const auto neighbours = sockets_.by_address.find(address);
    if (sockets_.count >= max_connections_) {
      LOG(WARNING) << "refusing " << address << ": " << max_connections_
                   << " connections are all that maxCnxns and `ulimit -n` allow";
    } else if (neighbours != sockets_.by_address.end() &&
               neighbours->second.size() == max_per_address_) {
      LOG(WARNING) << "refusing " << address << ": maxClientCnxns is " << max_per_address_;
    } else {
      std::make_shared<Connection>(std::move(socket), address, sockets_, service)->Start();
    }
  }

  const std::size_t max_per_address_;
  std::size_t max_connections_;
  Sockets sockets_;
  samples::Listener listener_{sockets_.io};
  asio::steady_timer ticker_{sockets_.io};
};

}  // namespace

synod::Result<std::unique_ptr<Server>> Server::Listen(const Config& config) {
  auto server = std::make_unique<AsioServer>(config);
  if (synod::Status bound = server->Bind(config.client); !bound.ok()) return bound;
  if (!config.policy.password.required() && !config.insecure_network && !server->IsOnLoopback()) {
    return synod::Status(
        synod::StatusCode::kInvalidArgument,
        "clients would be served on " + config.client.ToString() +
            ", beyond loopback, so whoever reaches it could read and change the tree. In zoo.cfg, "
            "give synod.passwordFile=FILE (`openssl rand -hex 32 >FILE` makes one), or "
            "clientPortAddress=127.0.0.1, or accept the risk with synod.insecureNetwork=true");
  }
  return server;
}

}  // namespace coordinator
