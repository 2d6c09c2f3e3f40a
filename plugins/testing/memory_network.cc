#include "synod/testing/memory_network.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <utility>

namespace synod::testing {

struct MemoryNetwork::Wires {
  std::mutex mutex;  // Guards every endpoint too.
  std::map<std::string, Endpoint*> endpoints;
  std::set<std::pair<NodeId, NodeId>> cuts;
  double loss = 0;
  std::mt19937_64 random;
};

// A frame waits at the endpoint that it is for, and counts there towards its sender's queue.
class [[gnu::visibility("hidden")]] MemoryNetwork::Endpoint final : public Transport {
 public:
  Endpoint(std::shared_ptr<Wires> wires, const TransportOptions& options)
      : wires_(std::move(wires)),
        id_(options.node_id),
        cluster_(options.cluster_name),
        max_queue_bytes_(options.max_queue_bytes) {
    for (const Member& member : options.members) addresses_[member.id] = member.address;
    address_ = options.listen_address.empty() ? addresses_[id_] : options.listen_address;
  }

  ~Endpoint() override { Stop(); }

  Status Listen() {
    if (address_.empty()) return {StatusCode::kInvalidArgument, "this node has no address"};
    const Lock lock(wires_->mutex);
    if (wires_->endpoints.emplace(address_, this).second) return Status::Ok();
    stopped_ = true;
    return {StatusCode::kAddressUnavailable, "another node is at \"" + address_ + '"'};
  }

  void Start(Receiver receiver) override {
    const Lock lock(wires_->mutex);
    if (stopped_) return;
    started_ = true;
    thread_ = std::thread([this, receiver = std::move(receiver)]() mutable { Deliver(receiver); });
  }

  void SetAddress(NodeId peer, std::string address) override {
    const Lock lock(wires_->mutex);
    addresses_[peer] = std::move(address);
  }

  bool Send(NodeId to, Lane lane, std::vector<Bytes> pieces) override {
    std::size_t size = 0;
    for (const Bytes& piece : pieces) size += piece.size();
    if (size > MaxFrameBytes(lane)) return false;
    const Lock lock(wires_->mutex);
    Endpoint* const peer = Reach(to);
    if (peer == nullptr) return false;
    Inbox& inbox = peer->inboxes_[static_cast<std::size_t>(lane)];
    if (inbox.bytes[id_] >= max_queue_bytes_) return false;
    if (wires_->cuts.contains({id_, to})) return true;
    if (std::bernoulli_distribution(wires_->loss)(wires_->random)) return true;
    inbox.bytes[id_] += size;
    inbox.frames.push_back({id_, size, std::move(pieces)});
    peer->wake_.notify_one();
    return true;
  }

  std::size_t Backlog(NodeId to) const override {
    const Lock lock(wires_->mutex);
    Endpoint* const peer = Reach(to);
    return peer == nullptr ? 0 : peer->inboxes_[static_cast<std::size_t>(Lane::kData)].bytes[id_];
  }

  void Stop() override {
    Lock lock(wires_->mutex);
    if (!std::exchange(stopped_, true)) wires_->endpoints.erase(address_);
    wake_.notify_one();
    lock.unlock();
    const Lock joining(join_mutex_);
    if (thread_.joinable()) thread_.join();
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Frame {
    NodeId from;
    std::size_t size;
    std::vector<Bytes> pieces;
  };

  struct Inbox {
    std::deque<Frame> frames;
    std::map<NodeId, std::size_t> bytes;
  };

  // Null if there is no connection.
  Endpoint* Reach(NodeId to) const {
    const auto address = addresses_.find(to);
    if (!started_ || stopped_ || to == id_ || address == addresses_.end()) return nullptr;
    const auto found = wires_->endpoints.find(address->second);
    if (found == wires_->endpoints.end()) return nullptr;
    Endpoint* const peer = found->second;
    return peer->started_ && peer->id_ == to && peer->cluster_ == cluster_ ? peer : nullptr;
  }

  void Deliver(Receiver& receiver) {
    for (;;) {
      Lock lock(wires_->mutex);
      auto& [control, data] = inboxes_;
      wake_.wait(lock, [this] {
        return stopped_ || !inboxes_[0].frames.empty() || !inboxes_[1].frames.empty();
      });
      if (stopped_) return;
      const Lane lane = control.frames.empty() ? Lane::kData : Lane::kControl;
      Inbox& inbox = lane == Lane::kData ? data : control;
      const Frame frame = std::move(inbox.frames.front());
      inbox.frames.pop_front();
      inbox.bytes[frame.from] -= frame.size;
      if (wires_->cuts.contains({frame.from, id_})) continue;
      lock.unlock();
      std::string joined;
      joined.reserve(frame.size);
      for (const Bytes& piece : frame.pieces) joined += piece.view();
      receiver(frame.from, lane, Bytes(std::move(joined)));
    }
  }

  const std::shared_ptr<Wires> wires_;
  const NodeId id_;
  const std::string cluster_;
  const std::size_t max_queue_bytes_;
  std::string address_;

  std::map<NodeId, std::string> addresses_;
  std::array<Inbox, 2> inboxes_;  // By lane.
  std::condition_variable wake_;
  bool started_ = false;
  bool stopped_ = false;

  std::mutex join_mutex_;
  std::thread thread_;  // Once stopped, only Stop touches it.
};

MemoryNetwork::MemoryNetwork(std::uint64_t seed) : wires_(std::make_shared<Wires>()) {
  wires_->random.seed(seed);
}

Result<std::unique_ptr<Transport>> MemoryNetwork::NewTransport(
    const TransportOptions& options) const {
  auto endpoint = std::make_unique<Endpoint>(wires_, options);
  if (Status listening = endpoint->Listen(); !listening.ok()) return listening;
  return endpoint;
}

void MemoryNetwork::Cut(NodeId from, NodeId to) const {
  const std::lock_guard lock(wires_->mutex);
  wires_->cuts.emplace(from, to);
}

void MemoryNetwork::SetLoss(double share) const {
  const std::lock_guard lock(wires_->mutex);
  wires_->loss = share > 0 ? std::min(share, 1.0) : 0;
}

void MemoryNetwork::Heal() const {
  const std::lock_guard lock(wires_->mutex);
  wires_->cuts.clear();
  wires_->loss = 0;
}

}  // namespace synod::testing
