// Runs the transports of one check, and watches every frame that they deliver.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "synod/testing/transport_conformance.h"

namespace synod::testing::transport_suite {

struct Route {
  int from;
  int to;
  Lane lane = Lane::kData;

  std::string ToString() const;
  friend auto operator<=>(const Route&, const Route&) = default;
};

// A broken promise is thrown as std::runtime_error. Send and the waits are thread-safe.
class TransportRig {
 public:
  TransportRig(TransportFactory factory, TransportConformanceOptions options);
  ~TransportRig();

  // With all three nodes as members.
  TransportOptions OptionsOf(int node) const;
  const std::string& AddressOf(int node) const { return options_.addresses.at(node - 1); }

  Transport& Create(const TransportOptions& options);
  void Start(int node);  // Creates it first, if need be.
  void Stop(int node);
  void Destroy(int node);
  Transport& transport(int node) const { return *transports_.at(node); }

  bool Send(const Route& route, const std::vector<Bytes>& pieces) const;
  bool Send(const Route& route, std::string text) const;

  // Sends the frame until it arrives, since a transport may lose any.
  void Deliver(const Route& route, const std::vector<Bytes>& pieces, const std::string& what) const;
  void Deliver(const Route& route, std::string text) const;

  std::size_t Arrivals(const Route& route, std::string_view frame) const;

  // How many frames had reached the route's end before this one first did.
  std::size_t PlaceOf(const Route& route, std::string_view frame) const;
  std::size_t CountAt(int node) const;

  // From now on, the receiver of `node` sends each frame back.
  void Echo(int node) const;

  // Parks the receiver at the route's end inside a call, as if its process were paused.
  void Hold(const Route& route) const;
  void Release() const;

  // Waits for `condition`, and throws `failure` when the check's time is up.
  void Await(const std::function<bool()>& condition, const std::string& failure) const;

  // Repeats `action` for the time of TransportConformanceOptions::watch.
  void Watch(const std::function<void()>& action) const;

  // Throws what the receivers have found wrong, if anything.
  void Verify() const;

  // Also verifies that the first frames which the receivers got are still unchanged.
  void VerifyKeptFrames() const;

 private:
  struct Monitor;
  using Clock = std::chrono::steady_clock;

  bool Poll(const std::function<bool()>& condition, Clock::time_point until) const;

  const TransportFactory factory_;
  const TransportConformanceOptions options_;
  const Clock::time_point deadline_;
  const std::shared_ptr<Monitor> monitor_;  // A faulty transport may call it after the check.
  std::map<int, std::unique_ptr<Transport>> transports_;
};

void Demand(bool kept, const std::string& failure);

}  // namespace synod::testing::transport_suite
