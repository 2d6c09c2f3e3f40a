#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/backoff.h"
#include "base/flat_map.h"
#include "base/time.h"
#include "synod/types.h"

namespace synod {

// Which peers are alive. A peer is *heard* for a lease after each of its heartbeats. It is *up*
// while its lease grant to this node runs, which shows that frames go both ways and that both nodes
// can vote. Loop only.
class FailureDetector {
 public:
  struct Changes {
    std::vector<NodeId> up_or_down{};  // The peers for which IsUp has changed.
    bool any = false;                  // IsUp or IsSteady has changed for some peer.
  };

  explicit FailureDetector(Duration lease) : lease_(lease) {}

  void Meet(NodeId node);
  void Forget(NodeId node);  // It must be down.

  void OnHeartbeat(NodeId node, Time now) {
    Peer& peer = peers_.at(node);
    peer.heard_until = now + lease_;
    peer.last_heard = now;
  }
  void OnGrant(NodeId node, Time until);
  void OnNewStart(NodeId node) { peers_.at(node).up_until = {}; }
  void OnGoodbye(NodeId node);

  // For peers only.
  Time HeardUntil(NodeId node) const { return peers_.at(node).heard_until; }
  bool IsHeard(NodeId node, Time now) const { return now < HeardUntil(node); }
  std::optional<Time> LastHeard(NodeId node) const { return peers_.at(node).last_heard; }
  bool IsSilent(NodeId node, Time now) const;  // Neither heard, nor does its grant run.

  // The three below answer as of the last Refresh, so that all groups see the same in a round.
  Changes Refresh(Time now);
  bool IsUp(NodeId node) const { return StateOf(node) != State::kDown; }
  bool IsSteady(NodeId node) const { return StateOf(node) == State::kSteady; }
  bool AnyIsUp() const;

 private:
  // | From                  | To           | When                       |
  // | kDown                 | kOnProbation | A grant of the peer runs.  |
  // | kOnProbation          | kSteady      | Its probation has passed.  |
  // | kOnProbation, kSteady | kDown        | Its last grant has ended.  |
  enum class State : std::uint8_t { kDown, kOnProbation, kSteady };

  struct Peer {
    Backoff probation;  // It doubles while the peer keeps going down.
    State state = State::kDown;
    Time heard_until{};
    Time up_until{};
    std::optional<Time> last_heard{};  // A goodbye does not take this back.
    Time steady_at = kNever;
  };

  State StateOf(NodeId node) const {
    const auto peer = peers_.find(node);
    return peer != peers_.end() ? peer->second.state : State::kDown;
  }
  static State NextState(Peer& peer, Time now);

  const Duration lease_;
  FlatMap<NodeId, Peer> peers_;
};

}  // namespace synod
