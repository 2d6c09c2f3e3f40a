#include "network/listener.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <optional>

#include "base/check.h"
#include "base/text.h"
#include "network/handshake.h"

namespace synod {
namespace {

constexpr std::chrono::milliseconds kAcceptPause{50};

// For one node and lane. A process dials only when it has given up its last connection, but a
// mistake can start several processes with one id, and only the node can tell which is right. With
// room for one, they would evict each other for ever.
constexpr std::ptrdiff_t kConnectionsPerLane = 4;

bool IsLoopback(const asio::ip::address& ip) {
  if (!ip.is_v6() || !ip.to_v6().is_v4_mapped()) return ip.is_loopback();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, ip.to_v6()).is_loopback();
}

}  // namespace

Listener::Listener(NetworkContext& context)
    : context_(context),
      acceptor_(context.io),
      accept_pause_(context.io),
      handshake_pause_(context.io),
      accept_failures_(context.reporter, context.tuning.log_interval),
      refusals_(context.reporter, context.tuning.log_interval),
      tls_refusals_(context.reporter, context.tuning.log_interval),
      dropped_strangers_(context.reporter, context.tuning.log_interval),
      dropped_peers_(context.reporter, context.tuning.log_interval) {}

// One of a name's IP addresses is enough, since peers try them all.
Status Listener::Bind(const Address& address) {
  IpList ips{address.host};
  if (address.is_name) {
    SYNOD_ASSIGN_OR_RETURN(ips, context_.tuning.look_up(address.host));
  }
  std::error_code error = std::make_error_code(std::errc::address_not_available);
  for (const std::string& ip : ips) {
    const Endpoint endpoint(asio::ip::make_address(ip, error), address.port);
    if (!error) error = BindTo(endpoint);
    if (!error) {
      Status verdict = JudgeExposure(endpoint);
      if (!verdict.ok()) CloseNow(acceptor_);
      return verdict;
    }
    CloseNow(acceptor_);
    if (error.value() == EADDRINUSE) break;  // Peers would reach whatever holds it.
  }
  return Error(StatusCode::kAddressUnavailable, "cannot listen on ", address.ToString(), ": ",
               error.message());
}

Status Listener::JudgeExposure(const Endpoint& endpoint) const {
  const bool exposed = !IsLoopback(endpoint.address()) && context_.AcceptsPlaintext();
  if (exposed && !context_.options.insecure_network) {
    return Error(StatusCode::kInvalidArgument, "the node would listen beyond loopback, on ",
                 Describe(endpoint), ", where anybody could read and change every group. Give all ",
                 "nodes one secret (cluster_key_file; make it with `openssl rand -hex 32`), or ",
                 "certificates (tls), or accept the risk (insecure_network). A running cluster ",
                 "needs insecure_network until each of its nodes has the secret");
  }
  context_.reporter.Info("listening on ", Describe(endpoint), context_.tls ? " with TLS" : "");
  if (exposed) {
    context_.reporter.Warning("listening on ", Describe(endpoint), context_.tls ? " also" : "",
                              " without TLS: whoever can reach that port can read and change ",
                              "every group, for as long as insecure_network is set");
  }
  return Status::Ok();
}

std::error_code Listener::BindTo(const Endpoint& endpoint) {
  std::error_code error = Open(acceptor_, endpoint);
  if (error || acceptor_.bind(endpoint, error)) return error;
  return acceptor_.listen(Socket::max_listen_connections, error);
}

void Listener::Start(Transport::Receiver receiver, Function<void(NodeId)> on_hello) {
  receiver_ = std::move(receiver);
  on_hello_ = std::move(on_hello);
  AwaitConnection();
}

void Listener::Stop() {
  CloseNow(acceptor_);
  while (!strangers_.empty()) Close(*strangers_.front());
  while (!peers_.empty()) Close(*peers_.begin()->second);
  receiver_ = nullptr;
}

void Listener::AwaitConnection() {
  acceptor_.async_wait(Socket::wait_read, [this](std::error_code) { Accept(); });
}

void Listener::Accept() {
  auto connection = std::make_shared<Connection>(context_.io);
  Endpoint& remote = connection->remote;
  auto size = static_cast<socklen_t>(remote.capacity());
  const int descriptor = accept4(acceptor_.native_handle(), remote.data(), &size, kSocketFlags);
  const std::error_code error =
      descriptor < 0 ? LastError() : Adopt(connection->socket, remote, descriptor);
  if (!error) {
    AddStranger(connection);
  } else if (error.value() != EAGAIN && error.value() != EINTR && error.value() != ECONNABORTED) {
    // Without a free descriptor the port stays readable, so waiting on it again would spin.
    accept_failures_.Warning("cannot accept a connection: ", error.message());
    accept_pause_.expires_after(kAcceptPause);
    accept_pause_.async_wait([this](std::error_code) { AwaitConnection(); });
    return;
  }
  AwaitConnection();
}

void Listener::AddStranger(const ConnectionPtr& connection) {
  // Dropping the newest instead would let idle connections lock the real peers out.
  if (strangers_.size() >= context_.tuning.max_strangers) {
    Drop(*strangers_.front(), "too many connections have not said hello");
  }
  strangers_.push_back(connection);
  connection->deadline.expires_after(context_.tuning.handshake_timeout);
  connection->deadline.async_wait([this, connection](std::error_code) {
    if (connection->socket.is_open() && !connection->greeted) {
      Drop(*connection, "it did not say hello in time");
    }
  });
  if (!context_.tls) return Read(connection);
  auto session = TlsSession::New(*context_.tls, TlsSession::Role::kListener);
  if (!session.ok()) return RefuseTls(*connection, session.status());
  connection->tls = std::move(session).value();
  ReadTls(connection);
}

// One read per turn: Asio serves every other ready connection before this one's next.
void Listener::Read(ConnectionPtr connection) {
  Connection& source = *connection;
  auto on_read = [this, connection = std::move(connection)](std::error_code error,
                                                            std::size_t size) mutable {
    if (!connection->socket.is_open()) return;
    if (error) return Close(*connection);
    connection->reader.Commit(size);
    if (DeliverFrames(connection)) Read(std::move(connection));
  };
  ReadSome(source.socket, source.reader, std::move(on_read));
}

bool Listener::DeliverFrames(const ConnectionPtr& connection) {
  connection->last_read = ++reads_;
  do {
    Result<std::optional<Bytes>> next = connection->reader.Next();
    if (!next.ok()) {
      DropUnframed(*connection, next.status());
      return false;
    }
    std::optional<Bytes>& frame = next.value();
    if (!frame.has_value()) break;
    if (connection->greeted) {
      receiver_(connection->from, connection->lane, std::move(*frame));
    } else if (!Greet(connection, *frame)) {
      return false;
    }
  } while (connection->reader.has_unused_bytes());
  return true;
}

bool Listener::Greet(const ConnectionPtr& connection, const Bytes& hello) {
  Result<Greeting> judged = JudgeHello(context_.options, hello.view());
  if (!judged.ok()) {
    Drop(*connection, judged.status().message());
    return false;
  }
  Greeting& greeting = judged.value();
  if (greeting.refusal.empty() && connection->tls) {
    greeting.refusal = connection->tls->CheckPeerIs(greeting.from).message();
  }
  if (greeting.refusal.empty() && !HasRoomFor(greeting.from)) {
    greeting.refusal =
        Text("node ", context_.options.node_id, " has no room for node ", greeting.from, ": ",
             kMaxNodes, " nodes are connected to it, which is the limit");
  }
  const bool welcome = greeting.refusal.empty();
  if (!welcome) {
    refusals_.Warning("refused a connection from ", Describe(connection->remote), ": ",
                      greeting.refusal);
  }
  if (!WriteHandshake(connection->socket, connection->tls.get(), AnswerFrame(greeting.refusal)) ||
      !welcome) {
    Close(*connection);
    return false;
  }

  MakeRoom(greeting.from, greeting.lane);
  std::erase(strangers_, connection);
  peers_.emplace(std::pair(greeting.from, greeting.lane), connection);
  if (!connection->tls) context_.security.AddPlaintext(greeting.from);
  connection->greeted = true;
  connection->from = greeting.from;
  connection->lane = greeting.lane;
  connection->deadline.cancel();
  connection->reader.set_max_frame_bytes(MaxFrameBytes(greeting.lane));
  on_hello_(greeting.from);
  return true;
}

void Listener::DropUnframed(Connection& connection, const Status& why) {
  if (connection.greeted) return Drop(connection, why.message());
  if (connection.tls || !StartsTlsHandshake(connection.reader.refused_length())) {
    return Drop(connection, "its first bytes are not a Synod hello");
  }
  RefuseInPlain(connection,
                Text("node ", context_.options.node_id, " has no TLS, but was dialled with it"));
}

bool Listener::HasRoomFor(NodeId node) const {
  std::size_t others = 0;
  std::optional<NodeId> previous;
  for (const auto& [key, connection] : peers_) {
    if (key.first == node) return true;
    if (std::exchange(previous, key.first) != key.first) ++others;
  }
  return others < kMaxNodes;
}

// A live node sends heartbeats, so on the control lane the longest silence marks a dead connection.
// An idle node's data lane is silent too, so there the oldest connection stays: if it is dead,
// TCP's keepalive ends it within seconds.
void Listener::MakeRoom(NodeId node, Lane lane) {
  auto [first, end] = peers_.equal_range({node, lane});
  if (std::distance(first, end) < kConnectionsPerLane) return;
  if (lane == Lane::kData) ++first;
  const auto last_read = [](const auto& entry) { return entry.second->last_read; };
  const ConnectionPtr quietest = std::ranges::min_element(first, end, {}, last_read)->second;
  Close(*quietest);
}

void Listener::Drop(Connection& connection, const std::string& why) {
  if (connection.greeted) {
    dropped_peers_.Warning("dropped a connection from node ", connection.from, ": ", why);
  } else {
    dropped_strangers_.Warning("dropped a connection from ", Describe(connection.remote), ": ",
                               why);
  }
  Close(connection);
}

void Listener::Close(Connection& connection) {
  CloseNow(connection.socket);
  connection.deadline.cancel();
  if (connection.greeted) {
    const auto [first, end] = peers_.equal_range({connection.from, connection.lane});
    const auto found = std::find_if(
        first, end, [&](const auto& entry) { return entry.second.get() == &connection; });
    if (found == end) return;
    if (!connection.tls) context_.security.RemovePlaintext(connection.from);
    peers_.erase(found);
  } else {
    std::erase_if(strangers_, [&](const ConnectionPtr& any) { return any.get() == &connection; });
  }
}

}  // namespace synod
