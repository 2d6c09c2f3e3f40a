#include "node/post_office.h"

#include <utility>

#include "base/overloaded.h"
#include "node/wire.h"

namespace synod {
namespace {

// Messages share a frame up to this size. A larger one travels alone, so its receiver need not copy
// it.
constexpr std::size_t kFrameBytes = std::size_t{256} << 10;
constexpr std::size_t kItemBytes = 64;

std::size_t ValueBytes(const Message& message) {
  std::size_t bytes = 0;
  std::visit(Overloaded{[&](const Accept& accept) { bytes = accept.value.size(); },
                        [&](const Promise& promise) {
                          for (const Vote& vote : promise.votes)
                            bytes += kItemBytes + vote.value.size();
                        },
                        [&](const Fetched& page) {
                          for (const Value& value : page.values) bytes += kItemBytes + value.size();
                        },
                        [](const auto&) {}},
             message);
  return bytes;
}

std::size_t ValueBytes(const GroupMessage& message) {
  return std::visit(Overloaded{[](const Message& protocol) { return ValueBytes(protocol); },
                               [](const Forward& forward) { return forward.run.size(); },
                               [](const CheckpointOffer& offer) { return offer.manifest.size(); },
                               [](const BlockReply& reply) { return reply.data.size(); },
                               [](const auto&) { return std::size_t{0}; }},
                    message);
}

}  // namespace

NodeId PostOffice::RouteTo(NodeId to) const {
  const auto found = outgoing_.find(to);
  return found == outgoing_.end() || found->second.via == NodeId{} ? to : found->second.via;
}

void PostOffice::Send(NodeId to, GroupId group, GroupMessage message) {
  Outgoing& outgoing = outgoing_[to];
  const std::size_t bytes = kItemBytes + ValueBytes(message);
  if (outgoing.envelopes.empty() || outgoing.last_bytes + bytes > kFrameBytes) {
    outgoing.envelopes.push_back(Address(to));
    outgoing.last_bytes = 0;
  }
  outgoing.last_bytes += bytes;
  outgoing.envelopes.back().items.push_back({group, std::move(message)});
}

void PostOffice::Send(NodeId to, NodeId via, Heartbeat heartbeat) {
  control_.push_back({via, Address(to)});
  control_.back().envelope.heartbeat = std::move(heartbeat);
}

void PostOffice::Send(NodeId to, NodeId via, const HeartbeatReply& reply) {
  control_.push_back({via, Address(to)});
  control_.back().envelope.heartbeat_reply = reply;
}

void PostOffice::Flush() {
  for (const Control& control : control_) {
    transport_.Send(control.via, Lane::kControl, EncodeFrame(control.envelope));
  }
  control_.clear();
  for (auto& [to, outgoing] : outgoing_) {
    for (const Envelope& envelope : outgoing.envelopes) {
      transport_.Send(RouteTo(to), Lane::kData, EncodeFrame(envelope));
    }
    outgoing.envelopes.clear();
  }
}

}  // namespace synod
