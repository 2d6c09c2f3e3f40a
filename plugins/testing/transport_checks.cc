// One function for each promise of synod/transport.h. The rig checks each frame's bytes and route.
#include "transport_checks.h"

#include <array>
#include <future>
#include <random>

namespace synod::testing::transport_suite {
namespace {

constexpr std::array kBothLanes{Lane::kControl, Lane::kData};
constexpr Route kDataRoute{1, 2, Lane::kData};
constexpr Route kControlRoute{1, 2, Lane::kControl};
constexpr std::size_t kBulkBytes = std::size_t{1} << 20;

// Bytes of every value, in which a lost, repeated or swapped stretch shows.
Bytes NoiseFrame(std::size_t size, std::size_t seed) {
  constexpr std::size_t kPeriod = 4099;
  std::minstd_rand random(seed + 1);
  std::string bytes;
  bytes.reserve(size);
  while (bytes.size() < std::min(size, kPeriod)) bytes.push_back(static_cast<char>(random() >> 8));
  while (bytes.size() < size) bytes.append(bytes, 0, size - bytes.size());
  return Bytes(std::move(bytes));
}

void ConnectPair(TransportRig& rig) {
  rig.Start(1);
  rig.Start(2);
  rig.Deliver(kControlRoute, "hello");
  rig.Deliver(kDataRoute, "hello");
}

// Returns how many bulk frames the data lane takes in a row.
std::size_t FillDataLane(const TransportRig& rig, const Bytes& bulk, std::size_t most) {
  std::size_t taken = 0;
  while (taken < most && rig.Send(kDataRoute, {bulk})) ++taken;
  return taken;
}

void CheckDelivery(TransportRig& rig) {
  for (const int node : {1, 2, 3}) rig.Start(node);
  for (const int from : {1, 2, 3}) {
    for (const int to : {from % 3 + 1, (from + 1) % 3 + 1}) {
      for (const Lane lane : kBothLanes) {
        const Route route{from, to, lane};
        rig.Deliver(route, route.ToString());
      }
    }
  }
}

void CheckPieces(TransportRig& rig) {
  ConnectPair(rig);
  std::vector<Bytes> pieces(3000);
  for (std::size_t i = 0; i < pieces.size(); ++i) pieces[i] = NoiseFrame(i % 7, i);
  for (const Lane lane : kBothLanes) {
    rig.Deliver({1, 2, lane}, pieces, "a frame of many pieces");
    rig.Deliver({1, 2, lane}, {}, "an empty frame");
  }
}

void CheckFrameLimits(TransportRig& rig) {
  ConnectPair(rig);
  for (const Lane lane : kBothLanes) {
    const Route route{1, 2, lane};
    const Bytes excess = NoiseFrame(MaxFrameBytes(lane) + 1, 0);
    Demand(!rig.Send(route, {excess}), "Send took a frame over the limit " + route.ToString());
    rig.Deliver(route, {excess.Slice(excess.view().substr(1))}, "a frame of the largest size");
  }
}

void CheckKeptFrames(TransportRig& rig) {
  ConnectPair(rig);
  for (std::size_t i = 0; i < 20; ++i) rig.Deliver(kDataRoute, {NoiseFrame(50'000, i)}, "a frame");
  rig.Destroy(1);
  rig.Destroy(2);
  rig.VerifyKeptFrames();
}

void CheckConcurrentSenders(TransportRig& rig) {
  ConnectPair(rig);
  const auto send_many = [&rig](std::size_t sender) {
    const Route route{1, 2, kBothLanes[sender % 2]};
    for (std::size_t i = 0; i < 100; ++i) {
      rig.Send(route, {NoiseFrame(i, sender), NoiseFrame(i % 20 == 0 ? 100'000 : 10, i)});
      rig.transport(1).Backlog(NodeId{2});
    }
    rig.Deliver(route, "the last from thread " + std::to_string(sender));
  };
  std::array<std::future<void>, 4> senders;
  for (std::size_t i = 0; i < senders.size(); ++i) {
    senders[i] = std::async(std::launch::async, send_many, i);
  }
  for (std::future<void>& sender : senders) sender.get();
}

void CheckOneCallAtATime(TransportRig& rig) {
  ConnectPair(rig);
  rig.Start(3);
  rig.Deliver({3, 2}, "hello");
  rig.Hold(kDataRoute);
  rig.Watch([&] {
    rig.Send(kControlRoute, "other lane");
    rig.Send({3, 2}, "other node");
  });
}

void CheckCallsFromReceiver(TransportRig& rig) {
  ConnectPair(rig);
  rig.Echo(2);
  for (const Lane lane : kBothLanes) {
    const auto echoed = [&] {
      rig.Send({1, 2, lane}, "echo");
      return rig.Arrivals({2, 1, lane}, "echo") > 0;
    };
    rig.Await(echoed, "a frame sent by the receiver never arrived");
  }
}

void CheckAddresses(TransportRig& rig) {
  TransportOptions alone = rig.OptionsOf(1);
  alone.members.resize(1);
  Transport& one = rig.Create(alone);
  rig.Start(1);
  rig.Start(2);
  rig.Deliver({2, 1}, "from a node without an address");
  Demand(!rig.Send(kDataRoute, "nowhere"), "Send took a frame for a node without an address");
  Demand(one.Backlog(NodeId{2}) == 0, "a node without an address has a backlog");
  one.SetAddress(NodeId{2}, rig.AddressOf(2));
  rig.Deliver(kDataRoute, "after SetAddress");

  rig.Destroy(2);
  TransportOptions moved = rig.OptionsOf(2);
  moved.members = {moved.members[0], {NodeId{2}, rig.AddressOf(3)}};
  rig.Create(moved);
  rig.Start(2);
  one.SetAddress(NodeId{2}, rig.AddressOf(3));
  for (const Lane lane : kBothLanes) rig.Deliver({1, 2, lane}, "at the new address");

  one.SetAddress(NodeId{2}, "");
  Demand(!rig.Send(kDataRoute, "forgotten"), "Send took a frame for a forgotten node");
}

void CheckWrongNode(TransportRig& rig) {
  TransportOptions mistaken = rig.OptionsOf(1);
  mistaken.members = {mistaken.members[0], {NodeId{2}, rig.AddressOf(3)}};
  rig.Create(mistaken);
  rig.Start(3);
  rig.Start(1);
  rig.Deliver({3, 1}, "hello");
  rig.Watch([&] { rig.Send(kDataRoute, "for node 2 only"); });
}

void CheckClusterName(TransportRig& rig) {
  TransportOptions foreign = rig.OptionsOf(3);
  foreign.cluster_name = "another";
  rig.Create(foreign);
  rig.Start(3);
  ConnectPair(rig);
  rig.Watch([&] {
    rig.Send({3, 2}, "foreign");
    Demand(rig.Arrivals({3, 2}, "foreign") == 0, "a frame from another cluster was delivered");
  });
}

void CheckReconnect(TransportRig& rig) {
  ConnectPair(rig);
  rig.Destroy(2);
  rig.Send(kDataRoute, "while it is down");
  rig.Start(2);
  for (const Lane lane : kBothLanes) {
    rig.Deliver({1, 2, lane}, "to the restarted node");
    rig.Deliver({2, 1, lane}, "from the restarted node");
  }
}

void CheckBackpressure(TransportRig& rig) {
  constexpr std::size_t kFlood = 256;
  TransportOptions options = rig.OptionsOf(1);
  options.max_queue_bytes = kBulkBytes;
  const Transport& one = rig.Create(options);
  ConnectPair(rig);
  rig.Hold(kDataRoute);
  const Bytes bulk = NoiseFrame(kBulkBytes, 0);
  std::size_t taken = 0;
  const auto full = [&] {
    taken += FillDataLane(rig, bulk, kFlood - taken);
    return taken == kFlood || one.Backlog(NodeId{2}) > 0;
  };
  rig.Await(full, "Send refuses frames for a paused peer, but Backlog is zero");
  Demand(one.Backlog(NodeId{2}) < 3 * kBulkBytes, "the backlog grew past max_queue_bytes");
  rig.Release();
  rig.Await([&] { return one.Backlog(NodeId{2}) == 0; }, "the backlog never returned to zero");
  rig.Deliver(kDataRoute, "after the pause");
  Demand(rig.Arrivals(kDataRoute, bulk.view()) < kFlood,
         "256 MiB were queued for a paused peer, though max_queue_bytes was 1 MiB");
}

void CheckLanes(TransportRig& rig) {
  ConnectPair(rig);
  rig.Hold(kDataRoute);
  const std::size_t before = rig.CountAt(2);
  const std::size_t queued = FillDataLane(rig, NoiseFrame(kBulkBytes, 0), 64);
  for (int copy = 0; copy < 3; ++copy) {
    Demand(rig.Send(kControlRoute, "heartbeat"), "a full data lane made the control lane refuse");
  }
  rig.Release();
  rig.Deliver(kControlRoute, "heartbeat");
  Demand(queued == 0 || rig.PlaceOf(kControlRoute, "heartbeat") < before + queued,
         "a control frame waited behind the whole queue of the data lane");
}

void CheckStop(TransportRig& rig) {
  ConnectPair(rig);
  rig.Deliver({2, 1}, "hello");
  rig.Hold(kDataRoute);
  std::future<void> stopped = std::async(std::launch::async, [&] { rig.Stop(2); });
  try {
    rig.Watch([] {});
  } catch (...) {
    rig.Release();  // Or the future's destructor could wait for ever.
    throw;
  }
  rig.Release();
  stopped.get();
  rig.Watch([&] { rig.Send(kDataRoute, "too late"); });
  rig.transport(2).SetAddress(NodeId{1}, rig.AddressOf(1));
  Demand(!rig.Send({2, 1}, "stopped"), "Send took a frame after Stop");
  rig.Stop(2);
}

void CheckUnstarted(TransportRig& rig) {
  rig.Create(rig.OptionsOf(2));
  rig.Destroy(2);
  rig.Create(rig.OptionsOf(2));
  rig.Stop(2);
  rig.Destroy(2);

  TransportOptions alone = rig.OptionsOf(1);
  alone.members.resize(1);
  rig.Create(alone).SetAddress(NodeId{2}, rig.AddressOf(2));
  rig.Send(kDataRoute, "before Start");
  ConnectPair(rig);
}

constexpr std::array<TransportCheck, 15> kTransportChecks{{
    {"delivery", CheckDelivery},
    {"pieces", CheckPieces},
    {"frame_limits", CheckFrameLimits},
    {"kept_frames", CheckKeptFrames},
    {"concurrent_senders", CheckConcurrentSenders},
    {"one_call_at_a_time", CheckOneCallAtATime},
    {"calls_from_receiver", CheckCallsFromReceiver},
    {"addresses", CheckAddresses},
    {"wrong_node", CheckWrongNode},
    {"cluster_name", CheckClusterName},
    {"reconnect", CheckReconnect},
    {"backpressure", CheckBackpressure},
    {"lanes", CheckLanes},
    {"stop", CheckStop},
    {"unstarted", CheckUnstarted},
}};

}  // namespace

std::span<const TransportCheck> TransportChecks() { return kTransportChecks; }

}  // namespace synod::testing::transport_suite
