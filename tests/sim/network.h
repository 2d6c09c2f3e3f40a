// The wires between nodes, and each process's end of them.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/world.h"
#include "synod/options.h"
#include "synod/transport.h"

namespace synod::sim {

// The chances are per frame. A frame that is not late keeps its place in its lane.
struct Weather {
  Duration latency = std::chrono::microseconds(300);  // From half of this to all of it.
  double loss = 0;
  double duplication = 0;
  double lateness = 0;
  Duration late_by{};

  // A data lane refuses frames while it has this much in flight. Zero for no limit.
  std::size_t queue_bytes = 0;

  // Of each data lane, or zero for no limit. Heartbeats have a connection of their own.
  std::uint64_t bytes_per_second = 0;

  // A copy of the frame is kept, even if the frame is lost, and comes when its receiver has started
  // again, or begins to use a new ballot.
  double holding = 0;
};

class SimTransport;

class Network {
 public:
  static constexpr const char* kTwinAddress = "127.0.1.1:7000";

  explicit Network(World& world) : world_(world) {}

  Weather& weather() { return weather_; }

  // A cut loses the frames that are on their way too.
  void CutOneWay(NodeId from, NodeId to);
  void CutLane(NodeId from, NodeId to, Lane lane);
  void Cut(NodeId one, NodeId other);
  void Mend(NodeId one, NodeId other);
  void MendAll();
  bool IsCut(NodeId one, NodeId other) {
    return WireOf(one, other, Lane::kControl).cut || WireOf(other, one, Lane::kControl).cut;
  }

  // Frames for which `drops` is true are lost.
  using Filter = std::function<bool(NodeId from, NodeId to, const Bytes& frame)>;
  void SetFilter(Filter drops) { drops_ = std::move(drops); }

  // `tap` sees each data frame that a node sends. True if the sender has begun to use a new ballot.
  void SetTap(std::function<bool(NodeId from, const Bytes& frame)> tap) { tap_ = std::move(tap); }

  // Puts a frame on the wire, past the filter and the chance of loss.
  void Carry(NodeId from, NodeId to, Lane lane, const Bytes& frame);

  // Where the node listens. It may move only while it is down, and never to a used address.
  std::string AddressOf(NodeId node) const;
  void Move(NodeId node);

  std::uint64_t data_frames_sent() const { return data_frames_sent_; }

  // The longest that any frame has been on its way.
  Duration longest_delay() const { return longest_delay_; }

  // What the data lanes have taken to carry, for one node or for all.
  std::uint64_t data_bytes_to(NodeId to) const;
  std::uint64_t data_bytes() const;
  std::uint64_t data_bytes_from(NodeId from) const;

 private:
  friend class SimTransport;

  struct Wire {
    bool cut = false;
    Duration last_arrival{};
    std::size_t bytes = 0;  // In flight.
    std::uint64_t bytes_taken = 0;

    // The sender's queue, which only a limited lane has. A new connection starts with it empty.
    std::uint64_t connection = 0;
    Duration busy_until{};
  };

  struct Held {
    NodeId from;
    Lane lane;
    Bytes frame;
    Duration since;
  };

  void Hold(NodeId from, NodeId to, Lane lane, const Bytes& frame);
  void ReleaseHeld(NodeId to);
  Wire& WireOf(NodeId from, NodeId to, Lane lane);
  bool Send(NodeId from, NodeId to, const std::string& address, Lane lane, const Bytes& frame);
  std::size_t Queued(const Wire& wire) const;
  void DropQueue(Wire& wire);
  void Disconnect(NodeId node);
  void Depart(NodeId from, NodeId to, Lane lane, const Bytes& frame);

  World& world_;
  Weather weather_;
  Filter drops_;
  std::function<bool(NodeId, const Bytes&)> tap_;
  std::map<NodeId, std::array<std::deque<Held>, 2>> held_;  // By receiver and lane.
  std::map<std::pair<NodeId, NodeId>, std::array<Wire, 2>> wires_;
  std::map<NodeId, SimTransport*> listening_;
  std::map<NodeId, std::uint64_t> moves_;
  std::uint64_t data_frames_sent_ = 0;
  Duration longest_delay_{};
};

class SimTransport final : public Transport {
 public:
  // Frames arrive on `thread`, which must run nothing once this is destroyed. Nothing leaves while
  // `powered` says no. Like TCP, it sends only to a peer whose present address it has. A `twin`
  // receives nothing.
  SimTransport(Network& network, NodeId self, const std::vector<Member>& members, Executor& thread,
               std::function<bool()> powered, bool twin = false);
  ~SimTransport() override { Stop(); }

  void Start(Receiver receiver) override;
  void SetAddress(NodeId peer, std::string address) override;
  bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) override;
  std::size_t Backlog(NodeId to) const override;
  void Stop() override;

 private:
  friend class Network;

  void Arrive(NodeId from, Lane lane, Bytes frame);

  Network& network_;
  const NodeId self_;
  Executor& thread_;
  const std::function<bool()> powered_;
  const bool twin_;
  const std::string address_;
  std::map<NodeId, std::string> addresses_;
  Receiver receiver_;
};

}  // namespace synod::sim
