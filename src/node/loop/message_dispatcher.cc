#include "node/loop/message_dispatcher.h"

#include <utility>
#include <variant>

namespace synod {
namespace {

bool CarriesValuesToStore(const GroupMessage& message) {
  const auto* protocol = std::get_if<Message>(&message);
  return protocol != nullptr &&
         (std::holds_alternative<Accept>(*protocol) || std::holds_alternative<Fetched>(*protocol));
}

// Only the messages of a steady stream of values make do with a fast turn.
Turn TurnFor(const GroupMessage& message) {
  const auto* protocol = std::get_if<Message>(&message);
  const bool fast = protocol == nullptr ? std::holds_alternative<Forward>(message)
                                        : std::holds_alternative<Accept>(*protocol) ||
                                              std::holds_alternative<Accepted>(*protocol) ||
                                              std::holds_alternative<Announce>(*protocol);
  return fast ? Turn::kFast : Turn::kFull;
}

}  // namespace

void MessageDispatcher::DeliverReleases(const Envelope& envelope) {
  if (!envelope.heartbeat) return;
  for (const auto& [id, ballot, successor] : envelope.heartbeat->releases) {
    if (Group* group = groups_.Find(id)) {
      group->OnRelease(ballot, successor);
      run_queue_.Add(id, Turn::kTick);
    }
  }
}

void MessageDispatcher::DeliverMessages(Envelope& envelope, bool may_store, LoopGuest& guest,
                                        Time now) {
  if (envelope.heartbeat_reply) heartbeats_.OnReply();
  for (Envelope::Item& item : envelope.items) {
    if (const auto* routing = std::get_if<RoutingMessage>(&item.message)) {
      guest.OnMessage(envelope.from, envelope.start, item.group, *routing, now);
    } else if (Group* group = groups_.Find(item.group); group == nullptr) {
      registry_.OnStrayMessage(envelope.from, item);
    } else if (may_store || !CarriesValuesToStore(item.message)) {
      run_queue_.Add(item.group, TurnFor(item.message));
      group->OnMessage({envelope.from, item.version, std::move(item.message)});
    }
  }
}

void MessageDispatcher::Deliver(Group& group, NodeId from, std::uint64_t version,
                                GroupMessage&& message) {
  run_queue_.Add(group.id(), TurnFor(message));
  group.OnMessage({from, version, std::move(message)});
}

}  // namespace synod
