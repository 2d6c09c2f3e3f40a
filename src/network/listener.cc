#include "network/listener.h"

#include <memory>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "network/handshake.h"

namespace synod {

Listener::Listener(NetworkContext& context)
    : context_(context),
      port_(context),
      connections_(context),
      tls_acceptor_(
          context, connections_, [this](const InboundPtr& connection) { Decrypt(connection); },
          [this](const InboundPtr& connection) { ContinueInPlaintext(connection); }) {}

void Listener::Start(Transport::Receiver receiver, Function<void(NodeId)> on_hello) {
  receiver_ = std::move(receiver);
  on_hello_ = std::move(on_hello);
  port_.Start(
      [this](Socket socket, const Endpoint& remote) { OnAccept(std::move(socket), remote); });
}

void Listener::Stop() {
  port_.Close();
  connections_.CloseAll();
  receiver_ = nullptr;
}

void Listener::OnAccept(Socket socket, const Endpoint& remote) {
  const auto connection =
      std::make_shared<InboundConnection>(context_.io, std::move(socket), remote);
  connections_.AddStranger(connection);
  context_.tls ? tls_acceptor_.Begin(connection) : ReadPlaintext(connection);
}

// One read at a time: Asio serves every other ready connection before this one's next.
void Listener::ReadPlaintext(InboundPtr connection) {
  InboundConnection& source = *connection;
  auto on_read = [this, connection = std::move(connection)](std::error_code error,
                                                            std::size_t size) mutable {
    if (!connection->socket.is_open()) return;
    if (error) return connections_.Close(*connection);
    connection->reader.Commit(size);
    if (DeliverFrames(connection)) ReadPlaintext(std::move(connection));
  };
  ReadSome(source.socket, source.reader, std::move(on_read));
}

void Listener::ReadTls(const InboundPtr& connection) {
  ReadSome(connection->socket, *connection->tls,
           [this, connection](std::error_code error, std::size_t size) {
             if (!connection->socket.is_open()) return;
             if (error) return connections_.Close(*connection);
             connection->tls->Commit(size);
             Decrypt(connection);
           });
}

void Listener::Decrypt(const InboundPtr& connection) {
  SYNOD_CHECK(connection->tls->established());
  while (true) {
    const Result<std::size_t> size = connection->tls->Decrypt(connection->reader.Space()[0]);
    if (!size.ok()) return connections_.Drop(*connection, size.status().message());
    if (size.value() == 0) return ReadTls(connection);
    connection->reader.Commit(size.value());
    if (!DeliverFrames(connection)) return;
  }
}

// The first bytes were read into a TLS session, and have turned out to be plaintext.
void Listener::ContinueInPlaintext(const InboundPtr& connection) {
  const std::unique_ptr<TlsSession> unused = std::move(connection->tls);
  while (const std::size_t size = unused->TakeInput(connection->reader.Space()[0])) {
    connection->reader.Commit(size);
    if (!DeliverFrames(connection)) return;
  }
  ReadPlaintext(connection);
}

bool Listener::DeliverFrames(const InboundPtr& connection) {
  connections_.MarkHeard(*connection);
  do {
    Result<std::optional<Bytes>> next = connection->reader.Next();
    if (!next.ok()) {
      DropUnframed(*connection, next.status());
      return false;
    }
    std::optional<Bytes>& frame = next.value();
    if (!frame.has_value()) break;
    if (connection->greeted()) {
      receiver_(connection->from, connection->lane, std::move(*frame));
    } else if (!Greet(connection, *frame)) {
      return false;
    }
  } while (connection->reader.has_unused_bytes());
  return true;
}

bool Listener::Greet(const InboundPtr& connection, const Bytes& hello) {
  Result<Greeting> judged = JudgeHello(context_.options, hello.view());
  if (!judged.ok()) {
    connections_.Drop(*connection, judged.status().message());
    return false;
  }
  Greeting& greeting = judged.value();
  if (greeting.refusal.empty() && connection->tls) {
    greeting.refusal = connection->tls->CheckPeerIs(greeting.from).message();
  }
  if (greeting.refusal.empty() && !connections_.HasRoomFor(greeting.from)) {
    greeting.refusal =
        Text("node ", context_.options.node_id, " has no room for node ", greeting.from, ": ",
             kMaxNodes, " nodes are connected to it, which is the limit");
  }
  if (!greeting.refusal.empty()) {
    connections_.Refuse(*connection, connection->tls.get(), greeting.refusal);
    return false;
  }
  if (!WriteHandshake(connection->socket, connection->tls.get(), AnswerFrame(/*refusal=*/""))) {
    connections_.Close(*connection);
    return false;
  }
  connections_.Admit(connection, greeting.from, greeting.lane);
  connection->reader.set_max_frame_bytes(MaxFrameBytes(greeting.lane));
  on_hello_(greeting.from);
  return true;
}

void Listener::DropUnframed(InboundConnection& connection, const Status& why) {
  if (connection.greeted()) return connections_.Drop(connection, why.message());
  if (connection.tls || !StartsTlsHandshake(connection.reader.refused_length())) {
    return connections_.Drop(connection, "its first bytes are not a Synod hello");
  }
  connections_.Refuse(
      connection, /*tls=*/nullptr,
      Text("node ", context_.options.node_id, " has no TLS, but was dialled with it"));
}

}  // namespace synod
