// The listener's part in TLS.
#include <algorithm>
#include <chrono>
#include <vector>

#include "base/text.h"
#include "network/handshake.h"
#include "network/listener.h"

namespace synod {

void Listener::CheckTrust() {
  // They began under the old files, and dial again at once.
  while (!strangers_.empty()) Close(*strangers_.front());
  for (const auto& [key, connection] : std::multimap(peers_)) {
    if (!connection->tls) continue;
    const Status trust = connection->tls->CheckTrust(*context_.tls);
    if (!trust.ok()) Drop(*connection, trust.message());
  }
}

void Listener::ReadTls(const ConnectionPtr& connection) {
  ReadSome(connection->socket, *connection->tls,
           [this, connection](std::error_code error, std::size_t size) {
             if (!connection->socket.is_open()) return;
             if (error) return Close(*connection);
             connection->tls->Commit(size);
             if (connection->tls->established()) return Decrypt(connection);
             if (context_.AcceptsPlaintext()) {
               const std::string_view opening = connection->tls->opening();
               if (opening.size() < kTellingBytes) return ReadTls(connection);
               if (StartsPlainHandshake(opening)) return ContinueInPlaintext(connection);
             }
             connection->awaits_handshake = true;
             if (!handshakes_paused_) StepNextHandshake();
           });
}

void Listener::ContinueInPlaintext(const ConnectionPtr& connection) {
  const std::unique_ptr<TlsSession> unused = std::move(connection->tls);
  while (const std::size_t size = unused->TakeInput(connection->reader.Space()[0])) {
    connection->reader.Commit(size);
    if (!DeliverFrames(connection)) return;
  }
  Read(connection);
}

// Anybody can make this node sign and verify. So one step runs at a time, and then the connections
// of peers have the thread for at least as long.
void Listener::StepNextHandshake() {
  const auto next = std::ranges::find_if(strangers_, &Connection::awaits_handshake);
  handshakes_paused_ = next != strangers_.end();
  if (!handshakes_paused_) return;
  const auto began = std::chrono::steady_clock::now();
  StepHandshake(ConnectionPtr(*next));
  handshake_pause_.expires_after(std::chrono::steady_clock::now() - began);
  handshake_pause_.async_wait([this](std::error_code) { StepNextHandshake(); });
}

void Listener::StepHandshake(const ConnectionPtr& connection) {
  connection->awaits_handshake = false;
  TlsSession& tls = *connection->tls;
  const Status status = tls.Handshake();
  if (!status.ok() && StartsPlainHandshake(tls.opening())) {
    return RefuseInPlain(
        *connection,
        Text("node ", context_.options.node_id, " requires TLS, but was dialled without it",
             context_.tls->keys.empty() ? "" : ": give each node the cluster key"));
  }
  const bool sent = FlushHandshake(connection->socket, tls);
  if (!status.ok()) return RefuseTls(*connection, status);
  if (!sent) return Close(*connection);
  tls.established() ? Decrypt(connection) : ReadTls(connection);
}

void Listener::Decrypt(const ConnectionPtr& connection) {
  while (true) {
    const Result<std::size_t> size = connection->tls->Decrypt(connection->reader.Space()[0]);
    if (!size.ok()) return Drop(*connection, size.status().message());
    if (size.value() == 0) return ReadTls(connection);
    connection->reader.Commit(size.value());
    if (!DeliverFrames(connection)) return;
  }
}

void Listener::RefuseTls(Connection& connection, const Status& why) {
  tls_refusals_.Warning("no TLS connection from ", Describe(connection.remote), ": ",
                        why.message());
  Close(connection);
}

void Listener::RefuseInPlain(Connection& connection, const std::string& why) {
  refusals_.Warning("refused a connection from ", Describe(connection.remote), ": ", why);
  WriteHandshake(connection.socket, nullptr, AnswerFrame(why));
  Close(connection);
}

}  // namespace synod
