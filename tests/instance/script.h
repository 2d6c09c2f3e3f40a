// Replicas of one group, stepped by hand: nothing is delivered, synced or timed out until a test
// says so.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "instance/instance.h"

namespace synod::test {

inline constexpr NodeId kA{1}, kB{2}, kC{3}, kD{4}, kE{5};
inline constexpr Duration kMarkDelay = std::chrono::milliseconds(1);
inline constexpr Duration kRetry = std::chrono::milliseconds(100);
inline constexpr Duration kStagger = std::chrono::milliseconds(50);
inline constexpr Duration kPatience = std::chrono::seconds(2);

struct Setup {
  int voters = 3;
  int spares = 0;  // Further replicas, which are no members at first.
  GroupId group{0};
  std::size_t window_instances = 256;
  std::size_t window_bytes = 1 << 20;
  std::size_t page_bytes = 1 << 20;
};

// What a replica's log holds.
struct Disk {
  Membership membership;
  Ballot promised;
  Mark mark;
  std::map<InstanceId, Vote> votes;

  void Apply(const Output& writes);
  Recovered Recover() const;
};

// One replica with what its driver would keep. Tests may read and set all of it.
struct Replica {
  ProtocolSettings settings;
  std::unique_ptr<PeerView> peers;
  Output output;
  std::unique_ptr<Instance> instance;

  Disk written;
  Disk synced;
  std::uint64_t pending_sync = 0;
  bool disk_stalled = false;  // Run leaves it unsynced.

  std::set<NodeId> sees_down;
  std::set<NodeId> supports;
  std::map<NodeId, std::uint64_t> withdrawals;  // How many, by former master.
  std::vector<Ballot> releases;
  std::vector<std::pair<NodeId, Accept>> early;
  std::vector<std::string> chosen;
};

// Fails the test whenever two replicas choose differently, or a vote leaves before it is synced.
// The record that opens a term reads "term of N", and a change "version V: VOTERS / OBSERVERS".
// A node's directory is its id.
class Script {
 public:
  struct Packet {
    NodeId from;
    NodeId to;
    Message message;
    std::uint64_t version = 1;  // Of the sender's membership.
  };

  explicit Script(const Setup& setup = {});

  Replica& replica(NodeId id) { return replicas_.at(id); }
  Instance& operator[](NodeId id) { return *replica(id).instance; }
  const std::vector<std::string>& Chosen(NodeId id) { return replica(id).chosen; }
  bool Leads(NodeId id) { return (*this)[id].proposer() != nullptr; }
  Time now() const { return now_; }
  std::deque<Packet>& network() { return network_; }
  void AllowDisagreement() { must_agree_ = false; }

  // One step of one replica.
  void Stand(NodeId id);
  void Propose(NodeId id, std::string value);
  void Receive(NodeId from, NodeId to, const Message& message);
  void Receive(const Packet& packet);  // Drops one of another version, as the driver does.
  void Change(NodeId id, const std::vector<NodeId>& voters,
              const std::vector<NodeId>& observers = {});
  void Notify(NodeId from, NodeId to);  // Of its membership.
  void Sync(NodeId id);
  void FetchPage(NodeId id);
  void Tick(NodeId id);
  void PowerCycle(NodeId id);
  void Collect(NodeId id);  // After calling the instance directly.

  // Cutting a link also drops what is on it.
  void Cut(NodeId one, NodeId other);
  void Isolate(NodeId id);
  void Heal() { cut_.clear(); }
  void NotifyAll();  // Over every link that is not cut.
  void SupportEverywhere(NodeId master);

  template <typename Kind>
  std::vector<Kind> InFlight(NodeId from, NodeId to) const {
    std::vector<Kind> found;
    for (const Packet& packet : network_) {
      if (Is<Kind>(packet, from, to)) found.push_back(std::get<Kind>(packet.message));
    }
    return found;
  }

  template <typename Kind>
  std::vector<Kind> Take(NodeId from, NodeId to) {
    std::vector<Kind> taken = InFlight<Kind>(from, to);
    std::erase_if(network_, [&](const Packet& packet) { return Is<Kind>(packet, from, to); });
    return taken;
  }

  // Returns how many there were.
  template <typename Kind>
  std::size_t Deliver(NodeId from, NodeId to) {
    const std::vector<Kind> taken = Take<Kind>(from, to);
    for (const Kind& message : taken) Receive(from, to, message);
    return taken.size();
  }

  // Delivers, syncs and fetches until nothing is left to do. No time passes.
  void Run();

  // Moves the clock and ticks every replica. Nobody stands unasked.
  void Advance(Duration duration);

  // Runs, with enough rounds of probes for every reachable replica to catch up.
  void Settle();
  void Elect(NodeId id);

  // Takes `id` as far as sending its Prepare, with the consent of `voter`.
  void BeginPrepare(NodeId id, NodeId voter);

 private:
  class Peers;
  class Format;

  template <typename Kind>
  static bool Is(const Packet& packet, NodeId from, NodeId to) {
    return packet.from == from && packet.to == to && std::holds_alternative<Kind>(packet.message);
  }

  void Boot(NodeId id);
  void Send(NodeId from, NodeId to, Message message);
  void NoteChosen(Replica& learner, const Output::Chosen& chosen);
  void OfferEarlyAccepts(NodeId id);
  bool Step();

  const Setup setup_;
  std::shared_ptr<RecordFormat> format_;
  std::map<NodeId, Replica> replicas_;
  std::deque<Packet> network_;
  std::set<std::pair<NodeId, NodeId>> cut_;
  std::map<InstanceId, std::string> agreed_;
  bool must_agree_ = true;
  Time now_{std::chrono::hours(1)};
};

}  // namespace synod::test
