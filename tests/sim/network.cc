#include "sim/network.h"

#include <algorithm>
#include <string>

#include "base/check.h"

namespace synod::sim {

void Network::CutOneWay(NodeId from, NodeId to) {
  CutLane(from, to, Lane::kControl);
  CutLane(from, to, Lane::kData);
}

void Network::CutLane(NodeId from, NodeId to, Lane lane) {
  if (from == to || std::exchange(WireOf(from, to, lane).cut, true)) return;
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

Network::Wire& Network::WireOf(NodeId from, NodeId to, Lane lane) {
  return wires_[{from, to}][static_cast<std::size_t>(lane)];
}

bool Network::Send(NodeId from, NodeId to, Lane lane, const Bytes& frame) {
  Random& random = world_.random();
  world_.Mix(Hash(frame.view(), to.value()));
  if (lane == Lane::kData) ++data_frames_sent_;
  // A sender does not always know that its connection is gone.
  if (WireOf(from, to, lane).cut || !listening_.contains(to)) return random.Chance(0.5);
  if (random.Chance(weather_.loss)) {
    world_.Count("fault: frame lost");
    return true;
  }
  Carry(from, to, lane, frame);
  if (random.Chance(weather_.duplication)) {
    world_.Count("fault: frame repeated");
    Carry(from, to, lane, frame);
  }
  return true;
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
  wire.bytes += frame.size();
  world_.Schedule(arrival - world_.now(), [this, &wire, from, to, lane, frame] {
    wire.bytes -= frame.size();
    const auto listener = listening_.find(to);
    if (wire.cut || listener == listening_.end()) return;
    if (lane == Lane::kData) world_.Print("frame ", from, " -> ", to, ", ", frame.size(), " bytes");
    listener->second->Arrive(from, lane, frame);
  });
}

void SimTransport::Start(Receiver receiver) {
  receiver_ = std::move(receiver);
  SYNOD_CHECK(network_.listening_.emplace(self_, this).second);
}

bool SimTransport::Send(NodeId to, Lane lane, std::vector<Bytes> pieces) {
  if (!receiver_ || to == self_ || !powered_()) return false;
  std::string frame;
  for (const Bytes& piece : pieces) frame += piece.view();
  SYNOD_CHECK(frame.size() <= (lane == Lane::kData ? kMaxDataFrameBytes : kMaxControlFrameBytes));
  return network_.Send(self_, to, lane, Bytes(std::move(frame)));
}

std::size_t SimTransport::Backlog(NodeId to) const {
  return network_.WireOf(self_, to, Lane::kData).bytes;
}

void SimTransport::Stop() {
  if (receiver_) network_.listening_.erase(self_);
  receiver_ = nullptr;
}

void SimTransport::Arrive(NodeId from, Lane lane, Bytes frame) {
  thread_.Post([this, from, lane, frame = std::move(frame)] {
    if (receiver_) receiver_(from, lane, frame);
  });
}

}  // namespace synod::sim
