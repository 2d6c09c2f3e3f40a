#include "transport_rig.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

namespace synod::testing::transport_suite {
namespace {

constexpr std::size_t kKeptFrames = 64;
constexpr std::string_view kHoldFrame = "hold";

// Stands for the bytes of a frame.
using Fingerprint = std::pair<std::size_t, std::size_t>;

Fingerprint FingerprintOf(std::string_view frame) {
  return {frame.size(), std::hash<std::string_view>()(frame)};
}

Fingerprint FingerprintOf(const std::vector<Bytes>& pieces) {
  if (pieces.size() == 1) return FingerprintOf(pieces[0].view());
  std::string joined;
  for (const Bytes& piece : pieces) joined += piece.view();
  return FingerprintOf(joined);
}

class DroppingLogger final : public Logger {
 public:
  void Log(LogLevel /*level*/, std::string_view /*message*/) override {}
};

}  // namespace

struct TransportRig::Monitor {
  struct Station {
    Transport* echo = nullptr;
    std::size_t received = 0;
    int running = 0;
    bool stopped = false;
  };
  struct Tally {
    std::size_t arrivals = 0;
    std::size_t place = 0;
  };

  bool Send(Transport& transport, const Route& route, const std::vector<Bytes>& pieces) {
    const Fingerprint print = FingerprintOf(pieces);
    std::unique_lock lock(mutex);
    sent[print][route];
    const auto sender = senders.insert(std::this_thread::get_id());
    lock.unlock();
    const bool taken = transport.Send(NodeId{route.to}, route.lane, pieces);
    lock.lock();
    senders.erase(sender);
    return taken;
  }

  void Receive(const Route& route, const Bytes& frame) {
    const Fingerprint print = FingerprintOf(frame.view());
    std::unique_lock lock(mutex);
    Station& station = stations[route.to];
    if (station.stopped) return Report("the receiver was called after the transport had stopped");
    if (senders.contains(std::this_thread::get_id())) {
      return Report("the receiver was called from within Send");
    }
    if (station.running > 0) return Report("two calls of one receiver ran at once");
    if (!Record(route, print, station.received++)) return;
    if (kept.size() < kKeptFrames) kept.emplace_back(frame, print);

    ++station.running;
    // Parked on a repeat of some earlier frame, it would never get the one that Hold awaits.
    if (frame.view() == kHoldFrame) released.wait(lock, [&] { return !holding; });
    if (Transport* const echo = station.echo) {
      lock.unlock();
      echo->Backlog(NodeId{route.from});
      echo->SetAddress(NodeId{3}, "");
      Send(*echo, {route.to, route.from, route.lane}, {frame});
      lock.lock();
    }
    --station.running;
  }

  // These need the lock.
  bool Record(const Route& route, const Fingerprint& print, std::size_t place) {
    const auto routes = sent.find(print);
    if (routes == sent.end()) {
      Report("a frame of " + std::to_string(print.first) + " bytes that nobody sent arrived " +
             route.ToString());
      return false;
    }
    const auto tally = routes->second.find(route);
    if (tally == routes->second.end()) {
      Report("a frame sent " + routes->second.begin()->first.ToString() + " arrived " +
             route.ToString());
      return false;
    }
    if (tally->second.arrivals++ == 0) tally->second.place = place;
    return true;
  }
  void Report(std::string what) {
    if (fault.empty()) fault = std::move(what);
  }

  Tally TallyOf(const Route& route, const Fingerprint& print) {
    const std::lock_guard lock(mutex);
    const auto routes = sent.find(print);
    return routes != sent.end() && routes->second.contains(route) ? routes->second[route] : Tally();
  }

  std::mutex mutex;
  std::condition_variable released;
  std::map<int, Station> stations;
  std::map<Fingerprint, std::map<Route, Tally>> sent;
  std::multiset<std::thread::id> senders;  // The threads that are inside Send.
  std::vector<std::pair<Bytes, Fingerprint>> kept;
  bool holding = false;
  std::string fault;
};

void Demand(bool kept, const std::string& failure) {
  if (!kept) throw std::runtime_error(failure);
}

std::string Route::ToString() const {
  return "from node " + std::to_string(from) + " to node " + std::to_string(to) +
         (lane == Lane::kData ? " on the data lane" : " on the control lane");
}

TransportRig::TransportRig(TransportFactory factory, TransportConformanceOptions options)
    : factory_(std::move(factory)),
      options_(std::move(options)),
      deadline_(Clock::now() + options_.timeout),
      monitor_(std::make_shared<Monitor>()) {}

TransportRig::~TransportRig() {
  Release();
  while (!transports_.empty()) Destroy(transports_.begin()->first);
}

TransportOptions TransportRig::OptionsOf(int node) const {
  TransportOptions options{.node_id = NodeId{node}, .cluster_name = "conformance"};
  for (const int id : {1, 2, 3}) options.members.push_back({NodeId{id}, AddressOf(id)});
  options.logger = options_.logger ? options_.logger : std::make_shared<DroppingLogger>();
  return options;
}

Transport& TransportRig::Create(const TransportOptions& options) {
  const int node = static_cast<int>(options.node_id.value());
  Result<std::unique_ptr<Transport>> made = factory_(options);
  Demand(made.ok(),
         "the factory failed for node " + std::to_string(node) + ": " + made.status().ToString());
  Demand(made.value() != nullptr, "the factory returned null");
  const std::lock_guard lock(monitor_->mutex);
  monitor_->stations[node].stopped = false;
  return *(transports_[node] = std::move(made).value());
}

void TransportRig::Start(int node) {
  if (!transports_.contains(node)) Create(OptionsOf(node));
  transport(node).Start([monitor = monitor_, node](NodeId from, Lane lane, const Bytes& frame) {
    monitor->Receive({static_cast<int>(from.value()), node, lane}, frame);
  });
}

void TransportRig::Stop(int node) {
  transport(node).Stop();
  const std::lock_guard lock(monitor_->mutex);
  if (monitor_->stations[node].running > 0)
    monitor_->Report("Stop returned while the receiver ran");
  monitor_->stations[node].stopped = true;
}

void TransportRig::Destroy(int node) {
  std::unique_lock lock(monitor_->mutex);
  Monitor::Station& station = monitor_->stations[node];
  const bool echoed = std::exchange(station.echo, nullptr) != nullptr;
  lock.unlock();
  if (echoed) transport(node).Stop();  // The receiver may still be using it.
  transports_.erase(node);
  lock.lock();
  station.stopped = true;
}

bool TransportRig::Send(const Route& route, const std::vector<Bytes>& pieces) const {
  return monitor_->Send(transport(route.from), route, pieces);
}

bool TransportRig::Send(const Route& route, std::string text) const {
  return Send(route, std::vector{Bytes(std::move(text))});
}

void TransportRig::Deliver(const Route& route, const std::vector<Bytes>& pieces,
                           const std::string& what) const {
  const Fingerprint print = FingerprintOf(pieces);
  const auto arrived = [&] { return monitor_->TallyOf(route, print).arrivals > 0; };
  auto pause = std::chrono::milliseconds(20 + (print.first >> 14));
  while (true) {
    const auto wait = Send(route, pieces) ? std::exchange(pause, 2 * pause) : pause / 4;
    if (Poll(arrived, std::min(Clock::now() + wait, deadline_))) return;
    Demand(Clock::now() < deadline_, what + " never arrived " + route.ToString());
  }
}

void TransportRig::Deliver(const Route& route, std::string text) const {
  const std::string what = "the frame \"" + text + "\"";
  Deliver(route, {Bytes(std::move(text))}, what);
}

std::size_t TransportRig::Arrivals(const Route& route, std::string_view frame) const {
  return monitor_->TallyOf(route, FingerprintOf(frame)).arrivals;
}

std::size_t TransportRig::PlaceOf(const Route& route, std::string_view frame) const {
  return monitor_->TallyOf(route, FingerprintOf(frame)).place;
}

std::size_t TransportRig::CountAt(int node) const {
  const std::lock_guard lock(monitor_->mutex);
  return monitor_->stations[node].received;
}

void TransportRig::Echo(int node) const {
  const std::lock_guard lock(monitor_->mutex);
  monitor_->stations[node].echo = &transport(node);
}

void TransportRig::Hold(const Route& route) const {
  std::unique_lock lock(monitor_->mutex);
  monitor_->holding = true;
  lock.unlock();
  Deliver(route, std::string(kHoldFrame));
}

void TransportRig::Release() const {
  const std::lock_guard lock(monitor_->mutex);
  monitor_->holding = false;
  monitor_->released.notify_all();
}

void TransportRig::Await(const std::function<bool()>& condition, const std::string& failure) const {
  Demand(Poll(condition, deadline_), failure);
}

void TransportRig::Watch(const std::function<void()>& action) const {
  const auto never = [&] {
    action();
    return false;
  };
  Poll(never, std::min(Clock::now() + options_.watch, deadline_));
}

void TransportRig::Verify() const {
  const std::lock_guard lock(monitor_->mutex);
  Demand(monitor_->fault.empty(), monitor_->fault);
}

void TransportRig::VerifyKeptFrames() const {
  Verify();
  const std::lock_guard lock(monitor_->mutex);
  for (const auto& [frame, print] : monitor_->kept) {
    Demand(FingerprintOf(frame.view()) == print, "a frame changed after it had been delivered");
  }
}

bool TransportRig::Poll(const std::function<bool()>& condition, Clock::time_point until) const {
  while (true) {
    const bool met = condition();
    Verify();
    if (met || Clock::now() >= until) return met;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace synod::testing::transport_suite
