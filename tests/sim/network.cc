#include "sim/network.h"

#include <algorithm>
#include <string>

#include "base/bytes.h"
#include "base/check.h"
#include "synod/transport.h"

namespace synod::sim {

void Network::CutOneWay(NodeId from, NodeId to) {
  CutLane(from, to, Lane::kControl);
  CutLane(from, to, Lane::kData);
}

void Network::CutLane(NodeId from, NodeId to, Lane lane) {
  if (from == to || std::exchange(WireOf(from, to, lane).cut, true)) return;
  DropQueue(WireOf(from, to, lane));
  world_.Print("cut ", from, " -> ", to, lane == Lane::kData ? " data" : " control");
}

void Network::Cut(NodeId one, NodeId other) {
  CutOneWay(one, other);
  CutOneWay(other, one);
}

void Network::Mend(NodeId one, NodeId other) {
  if (one == other) return;
  world_.Print("mend ", one, " - ", other);
  for (const Lane lane : {Lane::kControl, Lane::kData}) {
    WireOf(one, other, lane).cut = false;
    WireOf(other, one, lane).cut = false;
  }
}

void Network::MendAll() {
  world_.Print("mend all links");
  for (auto& [ends, lanes] : wires_) {
    for (Wire& wire : lanes) wire.cut = false;
  }
}

std::string Network::AddressOf(NodeId node) const {
  const auto moved = moves_.find(node);
  return Text("127.0.0.", moved == moves_.end() ? 1 : 1 + moved->second, ":", 7000 + node.value());
}

void Network::Move(NodeId node) {
  SYNOD_CHECK(!listening_.contains(node));
  ++moves_[node];
  world_.Print("node ", node, " moves to ", AddressOf(node));
}

std::uint64_t Network::data_bytes_from(NodeId from) const {
  std::uint64_t bytes = 0;
  for (const auto& [ends, lanes] : wires_) {
    if (ends.first == from) bytes += lanes[static_cast<std::size_t>(Lane::kData)].bytes_taken;
  }
  return bytes;
}

std::uint64_t Network::data_bytes_to(NodeId to) const {
  std::uint64_t bytes = 0;
  for (const auto& [ends, lanes] : wires_) {
    if (ends.second == to) bytes += lanes[static_cast<std::size_t>(Lane::kData)].bytes_taken;
  }
  return bytes;
}

std::uint64_t Network::data_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [ends, lanes] : wires_) {
    bytes += lanes[static_cast<std::size_t>(Lane::kData)].bytes_taken;
  }
  return bytes;
}

Network::Wire& Network::WireOf(NodeId from, NodeId to, Lane lane) {
  return wires_[{from, to}][static_cast<std::size_t>(lane)];
}

void Network::Hold(NodeId from, NodeId to, Lane lane, const Bytes& frame) {
  constexpr std::size_t kMostHeld = 12;
  std::deque<Held>& held = held_[to][static_cast<std::size_t>(lane)];
  held.push_back({from, lane, frame, world_.now()});
  if (held.size() > kMostHeld) held.pop_front();
}

// They come before any answer to what the receiver has just sent. Each may come again later.
void Network::ReleaseHeld(NodeId to) {
  if (weather_.holding == 0) return;
  for (const std::deque<Held>& lane : held_[to]) {
    for (const Held& held : lane) {
      if (!world_.random().Chance(0.7)) continue;
      world_.Count("fault: frame held back");
      longest_delay_ = std::max(longest_delay_, world_.now() - held.since);
      world_.Schedule({}, [this, to, held] {
        const auto listener = listening_.find(to);
        if (listener != listening_.end())
          listener->second->Arrive(held.from, held.lane, held.frame);
      });
    }
  }
}

bool Network::Send(NodeId from, NodeId to, const std::string& address, Lane lane,
                   const Bytes& frame) {
  Random& random = world_.random();
  world_.Mix(Hash(frame.view(), to.value()));
  if (lane == Lane::kData) ++data_frames_sent_;
  if (random.Chance(weather_.holding)) Hold(from, to, lane, frame);
  // A sender does not always know that its connection is gone.
  Wire& wire = WireOf(from, to, lane);
  const auto listener = listening_.find(to);
  if (wire.cut || listener == listening_.end()) return random.Chance(0.5);
  if (listener->second->address_ != address) {
    world_.Count("frame for an old address");
    return false;
  }
  if (drops_ && drops_(from, to, frame)) return true;
  if (Queued(wire) >= TransportOptions().max_queue_bytes) return false;
  if (lane == Lane::kData && weather_.queue_bytes != 0 && wire.bytes >= weather_.queue_bytes) {
    world_.Count("fault: send queue full");
    return false;
  }
  wire.bytes_taken += frame.size();
  if (lane == Lane::kControl || weather_.bytes_per_second == 0) {
    Depart(from, to, lane, frame);
    return true;
  }
  const Duration crossing = Duration(std::chrono::seconds(frame.size())) /
                            static_cast<std::int64_t>(weather_.bytes_per_second);
  wire.busy_until = std::max(wire.busy_until, world_.now()) + crossing;
  world_.Schedule(wire.busy_until - world_.now(),
                  [this, &wire, connection = wire.connection, from, to, frame] {
                    if (wire.connection == connection) Depart(from, to, Lane::kData, frame);
                  });
  return true;
}

std::size_t Network::Queued(const Wire& wire) const {
  const std::chrono::duration<double> left = std::max(wire.busy_until - world_.now(), Duration{});
  return static_cast<std::size_t>(left.count() * static_cast<double>(weather_.bytes_per_second));
}

void Network::DropQueue(Wire& wire) {
  ++wire.connection;
  wire.busy_until = world_.now();
}

void Network::Disconnect(NodeId node) {
  listening_.erase(node);
  for (auto& [ends, lanes] : wires_) {
    if (ends.first == node || ends.second == node)
      DropQueue(WireOf(ends.first, ends.second, Lane::kData));
  }
}

void Network::Depart(NodeId from, NodeId to, Lane lane, const Bytes& frame) {
  Random& random = world_.random();
  if (random.Chance(weather_.loss)) {
    world_.Count("fault: frame lost");
    return;
  }
  Carry(from, to, lane, frame);
  if (random.Chance(weather_.duplication)) {
    world_.Count("fault: frame repeated");
    Carry(from, to, lane, frame);
  }
}

void Network::Carry(NodeId from, NodeId to, Lane lane, const Bytes& frame) {
  Random& random = world_.random();
  Wire& wire = WireOf(from, to, lane);
  Duration arrival = world_.now() + weather_.latency - random.UpTo(weather_.latency / 2);
  if (random.Chance(weather_.lateness)) {
    world_.Count("fault: frame late");
    arrival += random.UpTo(weather_.late_by);
  } else {
    arrival = wire.last_arrival = std::max(arrival, wire.last_arrival);
  }
  longest_delay_ = std::max(longest_delay_, arrival - world_.now());
  wire.bytes += frame.size();
  world_.Schedule(arrival - world_.now(), [this, &wire, from, to, lane, frame] {
    wire.bytes -= frame.size();
    const auto listener = listening_.find(to);
    if (wire.cut || listener == listening_.end()) return;
    if (lane == Lane::kData) world_.Print("frame ", from, " -> ", to, ", ", frame.size(), " bytes");
    listener->second->Arrive(from, lane, frame);
  });
}

SimTransport::SimTransport(Network& network, NodeId self, const std::vector<Member>& members,
                           Executor& thread, std::function<bool()> powered, bool twin)
    : network_(network),
      self_(self),
      thread_(thread),
      powered_(std::move(powered)),
      twin_(twin),
      address_(network.AddressOf(self)) {
  for (const Member& member : members) addresses_[member.id] = member.address;
}

void SimTransport::SetAddress(NodeId peer, std::string address) {
  network_.world_.Print("node ", self_, " looks for node ", peer, " at '", address, "'");
  if (address.empty()) {
    addresses_.erase(peer);
  } else {
    addresses_[peer] = std::move(address);
  }
}

void SimTransport::Start(Receiver receiver) {
  receiver_ = std::move(receiver);
  if (twin_) return;
  SYNOD_CHECK(network_.listening_.emplace(self_, this).second);
  network_.ReleaseHeld(self_);
}

bool SimTransport::Send(NodeId to, Lane lane, std::vector<Bytes> pieces) {
  const auto address = addresses_.find(to);
  if (!receiver_ || to == self_ || address == addresses_.end() || !powered_()) return false;
  std::string frame;
  for (const Bytes& piece : pieces) frame += piece.view();
  SYNOD_CHECK(frame.size() <= (lane == Lane::kData ? kMaxDataFrameBytes : kMaxControlFrameBytes));
  const Bytes whole(std::move(frame));
  const bool taken = network_.Send(self_, to, address->second, lane, whole);
  if (lane == Lane::kData && !twin_ && network_.tap_ && network_.tap_(self_, whole)) {
    network_.ReleaseHeld(self_);
  }
  return taken;
}

std::size_t SimTransport::Backlog(NodeId to) const {
  const Network::Wire& wire = network_.WireOf(self_, to, Lane::kData);
  return network_.weather_.bytes_per_second == 0 ? wire.bytes : network_.Queued(wire);
}

void SimTransport::Stop() {
  if (receiver_ && !twin_) network_.Disconnect(self_);
  receiver_ = nullptr;
}

void SimTransport::Arrive(NodeId from, Lane lane, Bytes frame) {
  thread_.Post([this, from, lane, frame = std::move(frame)] {
    if (receiver_) receiver_(from, lane, frame);
  });
}

}  // namespace synod::sim
