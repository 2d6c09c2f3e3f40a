#include "network/tls_acceptor.h"

#include <chrono>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "base/text.h"
#include "network/handshake.h"

namespace synod {

TlsAcceptor::TlsAcceptor(NetworkContext& context, ConnectionTable& connections, Next on_established,
                         Next on_plaintext)
    : context_(context),
      connections_(connections),
      on_established_(std::move(on_established)),
      on_plaintext_(std::move(on_plaintext)),
      pause_(context.io),
      failures_(context.reporter, context.tuning.log_interval) {}

void TlsAcceptor::Begin(const InboundPtr& connection) {
  SYNOD_CHECK(context_.tls && !connection->tls);
  auto session = TlsSession::New(*context_.tls, TlsSession::Role::kListener);
  if (!session.ok()) return Fail(*connection, session.status());
  connection->tls = std::move(session).value();
  Read(connection);
}

void TlsAcceptor::Read(const InboundPtr& connection) {
  ReadSome(connection->socket, *connection->tls,
           [this, connection](std::error_code error, std::size_t size) {
             if (!connection->socket.is_open()) return;
             if (error) return connections_.Close(*connection);
             connection->tls->Commit(size);
             OnInput(connection);
           });
}

void TlsAcceptor::OnInput(const InboundPtr& connection) {
  SYNOD_CHECK(connection->state == InboundConnection::State::kOpening);
  if (context_.AcceptsPlaintext()) {
    const std::string_view opening = connection->tls->opening();
    if (opening.size() < kTellingBytes) return Read(connection);
    if (StartsPlainHandshake(opening)) return on_plaintext_(connection);
  }
  connection->state = InboundConnection::State::kAwaitingTlsStep;
  if (!paused_) StepNext();
}

void TlsAcceptor::StepNext() {
  const InboundPtr next = connections_.NextAwaitingTlsStep();
  paused_ = next != nullptr;
  if (!paused_) return;
  const auto began = std::chrono::steady_clock::now();
  Step(next);
  pause_.expires_after(std::chrono::steady_clock::now() - began);
  pause_.async_wait([this](std::error_code) { StepNext(); });
}

void TlsAcceptor::Step(const InboundPtr& connection) {
  connection->state = InboundConnection::State::kOpening;
  TlsSession& tls = *connection->tls;
  const Status status = tls.Handshake();
  if (!status.ok() && StartsPlainHandshake(tls.opening())) {
    return connections_.Refuse(
        *connection, /*tls=*/nullptr,
        Text("node ", context_.options.node_id, " requires TLS, but was dialled without it",
             context_.tls->keys.empty() ? "" : ": give each node the cluster key"));
  }
  const bool sent = FlushHandshake(connection->socket, tls);
  if (!status.ok()) return Fail(*connection, status);
  if (!sent) return connections_.Close(*connection);
  tls.established() ? on_established_(connection) : Read(connection);
}

void TlsAcceptor::Fail(InboundConnection& connection, const Status& why) {
  failures_.Warning("no TLS connection from ", Describe(connection.remote), ": ", why.message());
  connections_.Close(connection);
}

}  // namespace synod
