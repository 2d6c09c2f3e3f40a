#include "node/cluster/coordinator.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"
#include "group/members/change_plan.h"
#include "node/cluster/roster_editor.h"

namespace synod {
namespace {

constexpr int kTicksPerLease = 4;
constexpr int kCensusLeases = 3;  // How long an answer is waited for.

// Each change of kRosterGroup's members costs it its master for a moment. A longer gap is an
// outage.
constexpr int kGapLeases = 3;

std::uint64_t Fingerprint(const NodeStatusSnapshot& view, const ClusterRoster& roster,
                          bool has_room) {
  std::uint64_t hash = HashNumber(view.changes, 2 * roster.version + (has_room ? 1 : 0));
  for (std::size_t i = 0; i < view.peers.size(); ++i) {
    const PeerStatus& peer = view.peers[i];
    const NodeStatusSnapshot::Standing& standing = view.standings[i];
    std::uint64_t flags = 0;
    for (const bool flag :
         {peer.up, peer.can_vote, peer.disk_full, peer.master_priority != 0, standing.steady}) {
      flags = 2 * flags + (flag ? 1 : 0);
    }
    hash = HashNumber(peer.id.value(), HashNumber(standing.changes, HashNumber(flags, hash)));
  }
  return hash;
}

// A node that has only just come up may be about to go down again, and is given nothing new.
// Only what the fingerprint covers may keep a node from accepting, so that its end is noticed.
Layout NodesOf(const ClusterRoster& roster, const Census& census, NodeId self, bool has_room) {
  Layout layout{.replicas = roster.replicas};
  for (const auto& [id, listed] : roster.nodes) {
    const auto answer = census.nodes.find(id);
    const bool answered = answer != census.nodes.end();
    layout.nodes[id] = {listed.zone, listed.state, /*up=*/answered && id == self,
                        /*accepts=*/answered && (id != self || has_room),
                        /*may_lead=*/answered && answer->second.master_priority() != 0};
  }
  for (std::size_t i = 0; i < census.view.peers.size(); ++i) {
    const PeerStatus& peer = census.view.peers[i];
    const auto node = layout.nodes.find(peer.id);
    if (node == layout.nodes.end()) continue;
    node->second.up = peer.up && peer.can_vote;
    node->second.accepts &= census.view.standings[i].steady && !peer.disk_full;
  }
  for (const NodeId id : roster.retired) {
    layout.nodes[id] = {.state = NodeState::kDead, .up = false, .accepts = false};
  }
  return layout;
}

}  // namespace

Coordinator::Coordinator(const ClusterEnv& env)
    : env_(env), mover_(env, [this](bool failed) {
        stale_ |= failed;
        // The moves that end together share one look at the queues.
        if (!std::exchange(move_posted_, true)) env_.strand.Post([this] { Move(); });
      }) {}

// On most nodes there is never anything to do, and they find that out on the loop's thread.
void Coordinator::Start() {
  env_.node.runtime.loop.PostAfter(env_.lease() / kTicksPerLease, [this] {
    if (env_.node.halted) return;
    const bool placing = env_.node.options.replicas != 0 || env_.roster()->version != 0;
    if (!placing || (!Leads() && !Describe())) return Start();
    env_.strand.Post([this] {
      if (env_.node.halted) return;
      Tick();
      Start();
    });
  });
}

bool Coordinator::Leads() const {
  const GroupPin keeper = env_.groups.PinLiving(kRosterGroup);
  return keeper != nullptr && keeper->Leads();
}

void Coordinator::Tick() {
  const Time now = env_.Now();
  if (last_led_ && now > *last_led_ + kGapLeases * env_.lease()) Resign();
  if (!Leads()) return;
  Watch(now);
  last_led_ = now;
  Move();
  Report();
}

void Coordinator::Resign() {
  last_led_.reset();
  timers_.Reset();
  mover_.Stop();
  stale_ = true;
  report_.Update([](auto& report) { report.reset(); });
}

// An idle cluster's heartbeats stay the same, so it is asked nothing.
void Coordinator::Watch(Time now) {
  const NodeStatusSnapshot view = env_.snapshot();
  const std::shared_ptr<const ClusterRoster> roster = env_.roster();
  std::set<NodeId> up{env_.self()};
  for (const PeerStatus& peer : view.peers) {
    if (peer.up) up.insert(peer.id);
  }
  outage_ = timers_.Advance(*roster, up, now - last_led_.value_or(now));
  if (roster->replicas == 0) outage_ = Status::Ok();
  const bool has_room = env_.node.disk.ProposalRefusal().ok();
  const std::uint64_t seen = Fingerprint(view, *roster, has_room);
  const bool due =
      stale_ || seen != seen_ || now >= mover_.retry_at() || !timers_.Expired(*roster).empty();
  if (!due || busy_ || now < census_at_) return;
  busy_ = true;
  stale_ = false;
  seen_ = seen;
  had_room_ = has_room;
  TakeCensus(env_, kCensusLeases * env_.lease(), [this](Result<Census> census) {
    if (!census.ok()) return;
    env_.strand.Post([this, census = std::move(census)] { OnCensus(census.value()); });
  });
}

void Coordinator::OnCensus(const Census& census) {
  busy_ = false;
  census_at_ = env_.Now() + env_.lease() / 2;
  const std::shared_ptr<const ClusterRoster> roster = env_.roster();
  if (!last_led_ || env_.node.halted) return;
  for (const PeerStatus& peer : census.view.peers) {
    stale_ |= peer.up && !census.nodes.contains(peer.id) && peer.smids.has_value();
  }
  for (const NodeId node : timers_.Expired(*roster)) {
    timers_.Limit(node, census.IsHeard(node)
                            ? Duration{}
                            : census.SilenceOf(node).value_or(roster->replace_after));
  }
  if (!census.nodes.contains(env_.self())) {
    stale_ = true;
    return;
  }
  RosterReview review = ReviewRoster(*roster, census, timers_.Expired(*roster));
  disagreement_ = review.obstacle;
  const bool is_wanted = roster->version != 0 || review.roster.replicas != 0;
  if (is_wanted && review.roster != *roster) return StoreRoster(std::move(review));
  Act(census, *roster);
}

void Coordinator::Act(const Census& census, const ClusterRoster& roster) {
  // A node that is leaving is retired only while the groups have masters, which no heartbeat shows.
  const auto is_spent = [&](const auto& entry) {
    const auto holds = [&](const auto& group) {
      return Lists(group.second.layout.members, entry.first);
    };
    return entry.second.state == NodeState::kLeaving && std::ranges::none_of(census.groups, holds);
  };
  stale_ |= std::ranges::any_of(roster.nodes, is_spent);
  mover_.Replan(NodesOf(roster, census, env_.self(), had_room_), census, env_.Now());
  Move();
  Report();
}

// The next census makes the plan for the new roster.
void Coordinator::StoreRoster(RosterReview review) {
  busy_ = stale_ = true;
  const auto edit = [next = std::move(review.roster)](ClusterRoster& roster) {
    if (roster.version != next.version)
      return Status(StatusCode::kNotReady, "the roster has changed");
    roster = next;
    return Status::Ok();
  };
  EditRoster(env_, edit, env_.Now() + kCensusLeases * env_.lease(),
             [this, news = std::move(review.news)](const Status& end) mutable {
               if (env_.node.halted) return;
               env_.strand.Post([this, end, news = std::move(news)] {
                 busy_ = false;
                 if (end.code() == StatusCode::kNotUpgraded) disagreement_ = end;
                 if (!end.ok()) return;
                 census_at_ = {};
                 for (const std::string& line : news) env_.node.history.Add(line);
               });
             });
}

void Coordinator::Move() {
  move_posted_ = false;
  if (last_led_ && !env_.node.halted && !env_.roster()->paused) mover_.StartMoves();
}

void Coordinator::Report() {
  routing::Inventory::Coordinator report;
  mover_.Describe(report);
  Status obstacle = disagreement_;
  if (obstacle.ok()) obstacle = outage_;
  if (obstacle.ok()) obstacle = mover_.obstacle();
  *report.mutable_obstacle() = ToWire(obstacle);
  report_.Update([&](auto& shown) { shown = std::move(report); });
}

}  // namespace synod
