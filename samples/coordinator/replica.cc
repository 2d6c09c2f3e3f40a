#include "coordinator/replica.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "coordinator/overview.h"
#include "coordinator/transports.h"

namespace coordinator {
namespace {

using WallClock = std::chrono::system_clock;

std::int64_t MillisecondsOf(WallClock::time_point time) {
  return time.time_since_epoch() / milliseconds(1);
}

// The tree is the service's, which outlives every machine. A new machine must start empty.
class TreeMachine final : public synod::StateMachine {
 public:
  explicit TreeMachine(Service& service) : service_(service) { service_.Reset(); }

  synod::Result<std::string> Execute(const synod::Command& command) override {
    return service_.Execute(command.value,
                            {MillisecondsOf(command.time), command.position.instance});
  }
  std::optional<WallClock::time_point> NextWakeUp() const override {
    const std::optional<std::int64_t> due = service_.NextWakeUp();
    if (!due || *due > MillisecondsOf(WallClock::time_point::max())) return std::nullopt;
    return WallClock::time_point(milliseconds(*due));
  }
  synod::Status WakeUp(const synod::Command& command) override {
    service_.WakeUp(MillisecondsOf(command.time));
    return synod::Status::Ok();
  }
  synod::Result<synod::Snapshot> TakeSnapshot() override { return service_.TakeSnapshot(); }
  synod::Result<synod::Digest> TakeDigest() override { return service_.TakeDigest(); }
  synod::Status Restore(synod::SnapshotReader& in) override { return service_.Restore(in); }

 private:
  Service& service_;
};

bool Contains(const std::vector<synod::NodeId>& nodes, synod::NodeId node) {
  return std::ranges::binary_search(nodes, node);
}

}  // namespace

Replica::Replica(Config config, synod::Options options)
    : config_(std::move(config)),
      options_(std::move(options)),
      logger_(options_.logger),
      service_(*this, *logger_, config_.timeouts, config_.tick, config_.policy) {
  options_.node_id = config_.self.node_id();
  options_.cluster_name = "synod-coordinator";
  options_.data_dir = config_.data_dir + "/synod";
  options_.application_version = kApplicationVersion;
  options_.checkpoints.every_commands = config_.snap_count;
  options_.balance_masters = false;  // One group cannot be spread.
  options_.RegisterStateMachine(
      kTreeSmid, [this](synod::GroupId) { return std::make_unique<TreeMachine>(service_); });

  // The participants found the cluster. An observer joins it, and the master lets it in.
  options_.join = config_.self.observer;
  for (const ServerLine& server : config_.servers) {
    if (!server.observer) voters_.push_back(server.node_id());
    if (!server.observer || server.number == config_.self.number) {
      options_.members.push_back({server.node_id(), server.peer.ToString()});
    }
  }
  std::ranges::sort(voters_);
  if (config_.servers.empty()) {
    voters_ = {options_.node_id};
    options_.members = {{options_.node_id, "standalone"}};
  } else {
    options_.cluster_key_file = config_.cluster_key_file;
    options_.listen_address = config_.PeerListenAddress();
  }
  options_.transport = TransportFor(config_.servers);
}

synod::Status Replica::Start() {
  std::error_code unreadable;
  if (std::filesystem::exists(config_.data_dir + "/version-2", unreadable)) {
    logger_->Log(synod::LogLevel::kWarning,
                 "ZooKeeper's own data in dataDir/version-2 is neither read nor changed");
  }
  synod::Result<std::unique_ptr<synod::PNode>> node = synod::PNode::Start(std::move(options_));
  if (!node.ok()) return node.status();
  node_ = std::move(node).value();
  restore_check_.emplace(*node_, service_, *logger_);
  node_->Subscribe([this](const synod::Event& event) {
    if (event.kind == synod::EventKind::kGroupStopped) service_.HangUp();
    restore_check_->Attempt();
  });
  return synod::Status::Ok();
}

void Replica::Tick() {
  restore_check_->Attempt();
  service_.Tick();
  const synod::Result<synod::GroupStatus> status = node_->GetGroupStatus(kGroup);
  if (!status.ok()) return;
  CompareVoters(status.value().members);
  if (node_->IsMaster(kGroup)) AdmitObserver(status.value().members);
}

// Replies come from this server's own Execute. With a context, a server that is no member has its
// proposals refused, and not executed elsewhere: they would keep sessions alive on a stale tree.
void Replica::Propose(std::string_view value, synod::ProposeCallback done,
                      const synod::ProposeOptions& options) {
  synod::ProposeOptions here = options;
  here.context = this;
  node_->ProposeAsync(kGroup, kTreeSmid, value, std::move(done), here);
}

void Replica::CatchUp(synod::Function<void()> done) {
  if (config_.read_wait == milliseconds(0)) return done();
  auto finish = [this, done = std::move(done)](synod::Result<synod::Position> executed) mutable {
    // An old tree is fit to be read, but one that is half changed or has diverged is not.
    if (executed.status().code() == synod::StatusCode::kGroupStopped) service_.HangUp();
    done();
  };
  node_->WaitForAsync(kGroup, {}, std::move(finish),
                      {.timeout = config_.read_wait, .consistency = synod::Consistency::kLease});
}

std::optional<synod::Term> Replica::LedTerm() const { return node_->MasterTerm(kGroup); }

std::optional<synod::NodeId> Replica::MemberBelow(std::uint64_t version) const {
  const synod::Result<synod::GroupStatus> group = node_->GetGroupStatus(kGroup);
  const synod::Result<synod::NodeStatus> node = node_->GetNodeStatus();
  if (!group.ok() || !node.ok()) return std::nullopt;
  const synod::GroupMembers& members = group.value().members;
  for (const synod::PeerStatus& peer : node.value().peers) {
    const bool member = Contains(members.voters, peer.id) || Contains(members.observers, peer.id);
    if (member && !peer.release.empty() && peer.application_version < version) return peer.id;
  }
  return std::nullopt;
}

Mode Replica::mode() const {
  if (node_->IsMaster(kGroup))
    return config_.servers.size() <= 1 ? Mode::kStandalone : Mode::kLeader;
  const synod::Result<synod::GroupStatus> status = node_->GetGroupStatus(kGroup);
  if (!status.ok()) return Mode::kNotServing;
  const synod::GroupStatus& group = status.value();
  if (!group.error.ok() || group.master == synod::NodeId{} || group.master == node_->id()) {
    return Mode::kNotServing;
  }
  return Contains(group.members.observers, node_->id()) ? Mode::kObserver : Mode::kFollower;
}

Overview Replica::overview() const {
  const synod::Result<synod::GroupStatus> group = node_->GetGroupStatus(kGroup);
  const synod::Result<synod::NodeStatus> node = node_->GetNodeStatus();
  if (!group.ok() || !node.ok()) return MakeOverview(config_, {}, {});
  return MakeOverview(config_, group.value().members, node.value().peers);
}

void Replica::AdmitObserver(const synod::GroupMembers& members) {
  for (const ServerLine& server : config_.servers) {
    const synod::NodeId id = server.node_id();
    if (!server.observer || Contains(members.observers, id) || Contains(members.voters, id))
      continue;
    const synod::Result<synod::NodeStatus> status = node_->GetNodeStatus();
    const auto is_up = [id](const synod::PeerStatus& peer) { return peer.id == id && peer.up; };
    if (!status.ok() || std::ranges::none_of(status.value().peers, is_up)) continue;
    if (admitting_.exchange(true)) return;
    node_->ChangeMembersAsync(kGroup, synod::MemberChange::AddObserver(id),
                              [this](synod::Result<synod::GroupMembers>) { admitting_ = false; });
  }
}

void Replica::CompareVoters(const synod::GroupMembers& members) {
  if (members.voters.empty() || members.voters == voters_) return;
  if (std::exchange(compared_version_, members.version) == members.version) return;
  std::string voters;
  for (const synod::NodeId voter : members.voters) voters += ' ' + std::to_string(voter.value());
  logger_->Log(synod::LogLevel::kWarning,
               "zoo.cfg lists other participants than the cluster has, and does not change them. "
               "To add one, list it as an observer and promote it with synodctl. The voters are:" +
                   voters);
}

}  // namespace coordinator
