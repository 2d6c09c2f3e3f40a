#include "network/connection_table.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/check.h"

namespace synod {

ConnectionTable::ConnectionTable(NetworkContext& context)
    : context_(context),
      refusals_(context.reporter, context.tuning.log_interval),
      dropped_strangers_(context.reporter, context.tuning.log_interval),
      dropped_peers_(context.reporter, context.tuning.log_interval) {}

void ConnectionTable::AddStranger(const InboundPtr& connection) {
  // Dropping the newest instead would let idle connections lock the real peers out.
  if (strangers_.size() >= context_.tuning.max_strangers) {
    Drop(*strangers_.front(), "too many connections have not said hello");
  }
  strangers_.push_back(connection);
  connection->deadline.expires_after(context_.tuning.handshake_timeout);
  connection->deadline.async_wait([this, connection](std::error_code) {
    if (connection->socket.is_open() && !connection->greeted()) {
      Drop(*connection, "it did not say hello in time");
    }
  });
}

bool ConnectionTable::HasRoomFor(NodeId node) const {
  std::size_t others = 0;
  std::optional<NodeId> previous;
  for (const auto& [key, connection] : peers_) {
    if (key.first == node) return true;
    if (std::exchange(previous, key.first) != key.first) ++others;
  }
  return others < kMaxNodes;
}

void ConnectionTable::Admit(const InboundPtr& connection, NodeId from, Lane lane) {
  SYNOD_CHECK(connection->state == InboundConnection::State::kOpening);
  MakeRoom(from, lane);
  const bool was_stranger = std::erase(strangers_, connection) == 1;
  SYNOD_CHECK(was_stranger);
  peers_.emplace(std::pair(from, lane), connection);
  if (!connection->tls) context_.security.AddPlaintext(from);
  connection->state = InboundConnection::State::kGreeted;
  connection->from = from;
  connection->lane = lane;
  connection->deadline.cancel();
}

// A live node sends heartbeats, so on the control lane the longest silence marks a dead connection.
// An idle node's data lane is silent too, so there the oldest connection stays: if it is dead,
// TCP's keepalive ends it within seconds.
void ConnectionTable::MakeRoom(NodeId node, Lane lane) {
  auto [first, end] = peers_.equal_range({node, lane});
  if (std::distance(first, end) < kConnectionsPerLane) return;
  if (lane == Lane::kData) ++first;
  const auto last_heard = [](const auto& entry) { return entry.second->last_heard; };
  const InboundPtr quietest = std::ranges::min_element(first, end, {}, last_heard)->second;
  Close(*quietest);
}

InboundPtr ConnectionTable::NextAwaitingTlsStep() const {
  const auto next = std::ranges::find(strangers_, InboundConnection::State::kAwaitingTlsStep,
                                      &InboundConnection::state);
  return next == strangers_.end() ? nullptr : *next;
}

void ConnectionTable::Close(InboundConnection& connection) {
  CloseNow(connection.socket);
  connection.deadline.cancel();
  if (connection.greeted()) {
    const auto [first, end] = peers_.equal_range({connection.from, connection.lane});
    const auto found = std::find_if(
        first, end, [&](const auto& entry) { return entry.second.get() == &connection; });
    if (found == end) return;
    if (!connection.tls) context_.security.RemovePlaintext(connection.from);
    peers_.erase(found);
  } else {
    std::erase_if(strangers_, [&](const InboundPtr& any) { return any.get() == &connection; });
  }
}

void ConnectionTable::Drop(InboundConnection& connection, const std::string& why) {
  if (connection.greeted()) {
    dropped_peers_.Warning("dropped a connection from node ", connection.from, ": ", why);
  } else {
    dropped_strangers_.Warning("dropped a connection from ", Describe(connection.remote), ": ",
                               why);
  }
  Close(connection);
}

void ConnectionTable::Refuse(InboundConnection& connection, TlsSession* tls,
                             const std::string& why) {
  SYNOD_CHECK(!connection.greeted());
  refusals_.Warning("refused a connection from ", Describe(connection.remote), ": ", why);
  WriteHandshake(connection.socket, tls, AnswerFrame(why));
  Close(connection);
}

void ConnectionTable::CheckTrust() {
  // The strangers began under the old TLS files, and will dial again at once.
  while (!strangers_.empty()) Close(*strangers_.front());
  for (const auto& [key, connection] : std::multimap(peers_)) {
    if (!connection->tls) continue;
    const Status trust = connection->tls->CheckTrust(*context_.tls);
    if (!trust.ok()) Drop(*connection, trust.message());
  }
}

void ConnectionTable::CloseAll() {
  while (!strangers_.empty()) Close(*strangers_.front());
  while (!peers_.empty()) Close(*peers_.begin()->second);
}

}  // namespace synod
