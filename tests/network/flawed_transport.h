// A transport of the in-memory network, changed to break the contract in one chosen way.
#pragma once

#include <atomic>
#include <future>
#include <limits>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "synod/testing/memory_network.h"

namespace synod::test {

enum class Flaw {
  kNone,
  kLosesAndRepeats,  // The contract allows this one.
  kWrongLane,
  kWrongSender,
  kDropsEmptyFrames,
  kNoSizeLimit,
  kReusesBuffers,
  kSplitsForOtherThreads,
  kThreadPerFrame,
  kLockHeldInReceiver,
  kNeverForgets,
  kTrustsTheAddress,
  kIgnoresClusterName,
  kKeepsItsAddress,
  kUnboundedQueue,
  kBlocksWhenFull,
  kOneQueue,
  kStopDoesNotWait,
  kForgetsAtStart,
};

// Its addresses are "1", "2" and "3".
struct FlawedNetwork {
  explicit FlawedNetwork(Flaw chosen) : flaw(chosen) {}

  const Flaw flaw;
  const synod::testing::MemoryNetwork wires;
  std::atomic<bool> forgiven = false;  // Ends the calls that a flaw has blocked.
  std::vector<std::unique_ptr<Transport>> squatters;
};

class FlawedTransport final : public Transport {
 public:
  static Result<std::unique_ptr<Transport>> New(const std::shared_ptr<FlawedNetwork>& network,
                                                TransportOptions options) {
    if (network->flaw == Flaw::kIgnoresClusterName) options.cluster_name = "any";
    if (network->flaw == Flaw::kUnboundedQueue || network->flaw == Flaw::kOneQueue) {
      options.max_queue_bytes = std::numeric_limits<std::size_t>::max();
    }
    Result<std::unique_ptr<Transport>> sound = network->wires.NewTransport(options);
    if (!sound.ok()) return sound;
    return std::make_unique<FlawedTransport>(network, options, std::move(sound).value());
  }

  FlawedTransport(std::shared_ptr<FlawedNetwork> network, TransportOptions options,
                  std::unique_ptr<Transport> sound)
      : network_(std::move(network)), options_(std::move(options)), sound_(std::move(sound)) {}

  ~FlawedTransport() override {
    sound_->Stop();
    calls_.clear();
    if (!Has(Flaw::kKeepsItsAddress)) return;
    network_->squatters.push_back(network_->wires.NewTransport(options_).value());
  }

  void Start(Receiver receiver) override {
    receiver_ = std::move(receiver);
    started_ = true;
    sound_->Start(
        [this](NodeId from, Lane lane, const Bytes& frame) { Receive(from, lane, frame); });
  }

  void SetAddress(NodeId peer, std::string address) override {
    if (Has(Flaw::kNeverForgets) && address.empty()) return;
    if (Has(Flaw::kForgetsAtStart) && !started_) return;
    sound_->SetAddress(peer, std::move(address));
  }

  bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) override {
    while (Has(Flaw::kLockHeldInReceiver) && receiving_ && StayBlocked()) continue;
    if (Has(Flaw::kDropsEmptyFrames) && pieces.empty()) return true;
    if (Has(Flaw::kTrustsTheAddress)) to = OwnerOfAddress(to);
    if (Has(Flaw::kOneQueue)) {
      pieces.emplace_back(std::string(1, static_cast<char>(std::exchange(lane, Lane::kData))));
    }
    if (Has(Flaw::kSplitsForOtherThreads) && std::this_thread::get_id() != maker_) {
      return sound_->Send(to, lane, {pieces.back()});
    }
    while (!sound_->Send(to, lane, pieces)) {
      if (!Has(Flaw::kBlocksWhenFull) || !StayBlocked()) return Has(Flaw::kNoSizeLimit);
    }
    return true;
  }

  std::size_t Backlog(NodeId to) const override { return sound_->Backlog(to); }

  void Stop() override {
    if (!Has(Flaw::kStopDoesNotWait)) sound_->Stop();
  }

 private:
  bool Has(Flaw flaw) const { return network_->flaw == flaw; }

  bool StayBlocked() const {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return !network_->forgiven;
  }

  NodeId OwnerOfAddress(NodeId peer) const {
    const std::string& address = options_.members.at(peer.value() - 1).address;
    const NodeId owner{std::stoi(address)};
    sound_->SetAddress(owner, address);
    return owner;
  }

  void Receive(NodeId from, Lane lane, Bytes frame) {
    if (Has(Flaw::kLosesAndRepeats)) {
      if (++arrivals_ % 5 == 0) return;
      if (arrivals_ % 3 == 0) receiver_(from, lane, frame);
    }
    if (Has(Flaw::kWrongLane)) lane = Lane::kData;
    if (Has(Flaw::kWrongSender)) from = NodeId{1};
    if (Has(Flaw::kOneQueue)) {
      lane = static_cast<Lane>(frame.view().back());
      frame = frame.Slice(frame.view().substr(0, frame.size() - 1));
    }
    if (Has(Flaw::kReusesBuffers)) {
      const std::size_t size = frame.view().copy(buffer_->data(), buffer_->size());
      frame = Bytes(buffer_, std::string_view(*buffer_).substr(0, size));
    }
    if (Has(Flaw::kThreadPerFrame)) {
      return calls_.push_back(
          std::async(std::launch::async, std::ref(receiver_), from, lane, frame));
    }
    receiving_ = true;
    receiver_(from, lane, frame);
    receiving_ = false;
  }

  const std::shared_ptr<FlawedNetwork> network_;
  const TransportOptions options_;
  const std::unique_ptr<Transport> sound_;
  const std::thread::id maker_ = std::this_thread::get_id();
  const std::shared_ptr<std::string> buffer_ = std::make_shared<std::string>(100'000, '\0');
  Receiver receiver_;
  std::vector<std::future<void>> calls_;
  int arrivals_ = 0;
  std::atomic<bool> started_ = false;
  std::atomic<bool> receiving_ = false;
};

}  // namespace synod::test
