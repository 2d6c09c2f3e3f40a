#include "node/peers/frame_batcher.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/overloaded.h"

namespace synod {
namespace {

// Messages share a frame up to this size. A larger message travels alone, so that its receiver
// need not copy the value.
constexpr std::size_t kFrameBytes = std::size_t{128} << 10;
constexpr std::size_t kItemBytes = 64;

std::size_t ProtocolValueBytes(const Message& message) {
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

}  // namespace

std::size_t ValueBytes(const GroupMessage& message) {
  return std::visit(Overloaded{[](const Message& protocol) { return ProtocolValueBytes(protocol); },
                               [](const Forward& forward) { return forward.run.size(); },
                               [](const CheckpointOffer& offer) { return offer.manifest.size(); },
                               [](const BlockReply& reply) { return reply.data.size(); },
                               [](const MembersNotice& notice) { return notice.membership.size(); },
                               [](const NoteMessage& note) { return note.value.size(); },
                               [](const RoutingMessage& routing) {
                                 return routing.header.size() + routing.body.size();
                               },
                               [](const auto&) { return std::size_t{0}; }},
                    message);
}

std::size_t FrameBatcher::Backlog(NodeId to) const {
  const auto found = outgoing_.find(to);
  const bool direct = found == outgoing_.end() || found->second.relays.empty();
  return sender_.Backlog(direct ? to : found->second.relays.front());
}

Envelope FrameBatcher::Address(NodeId to, std::vector<NodeId> relays) {
  if (cluster_ == 0) cluster_ = ClusterIdOf(self_.roster);
  return {.from = self_.node,
          .to = to,
          .directory = self_.directory,
          .start_count = self_.start_count,
          .cluster = cluster_,
          .relays = std::move(relays),
          .start = self_.start,
          .seen = memory_.Of(to)};
}

void FrameBatcher::Send(NodeId to, GroupId group, std::uint64_t version, GroupMessage&& message) {
  Outgoing& outgoing = outgoing_[to];
  const std::size_t bytes = kItemBytes + ValueBytes(message);
  if (outgoing.envelopes.empty() || outgoing.last_bytes + bytes > kFrameBytes) {
    Envelope& envelope = outgoing.envelopes.emplace_back(Address(to, outgoing.relays));
    // A relay decodes the frame too.
    envelope.packed = outgoing.relays.empty() && software_.RunsAtLeast(to, kRelease11);
    envelope.items.reserve(outgoing.usual_items + outgoing.usual_items / 4);
    outgoing.last_bytes = 0;
  }
  outgoing.bytes += bytes;
  outgoing.last_bytes += bytes;
  std::vector<Envelope::Item>& items = outgoing.envelopes.back().items;
  items.emplace_back(group, version, std::move(message));
  outgoing.usual_items = items.size();
}

void FrameBatcher::Send(NodeId to, std::vector<NodeId> relays, Heartbeat heartbeat) {
  control_.emplace_back(Address(to, std::move(relays))).heartbeat = std::move(heartbeat);
}

void FrameBatcher::Send(NodeId to, std::vector<NodeId> relays, const HeartbeatReply& reply) {
  control_.emplace_back(Address(to, std::move(relays))).heartbeat_reply = reply;
}

void FrameBatcher::Flush() {
  for (const Envelope& envelope : control_) sender_.SendControl(envelope);
  control_.clear();
  std::size_t bytes = 0;
  for (auto& [to, outgoing] : outgoing_) {
    std::ranges::move(outgoing.envelopes, std::back_inserter(data_));
    outgoing.envelopes.clear();
    bytes += std::exchange(outgoing.bytes, 0);
  }
  sender_.SendData(data_, bytes);
}

}  // namespace synod
