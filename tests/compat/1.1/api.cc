// A program written for release 1.1, which uses what that adds to the API of 1.0. Every later
// release must compile and run it as it is.
#include <synod/synod.h>
#include <synod/testing/memory_network.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <iostream>
#include <stdexcept>
#include <thread>

#define EXPECT(...) Expect((__VA_ARGS__), #__VA_ARGS__)

namespace synod {
namespace {

constexpr std::chrono::seconds kTimeout{60};
constexpr NodeId kOne{1};
constexpr NodeId kTwo{2};
constexpr GroupId kGroup{0};
constexpr Smid kCounter{1};

void Expect(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "failed: " << what << '\n';
  std::abort();
}

// For names that only have to exist, and their types.
template <typename T, typename... Same>
void Have(const Same&... /*values*/) {
  static_assert((std::is_same_v<T, Same> && ...));
}

void Eventually(const auto& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  while (!holds()) {
    EXPECT(std::chrono::steady_clock::now() < deadline);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

// Stands for a state machine's files, and so outlives its node.
struct Files {
  Position position;
  std::atomic<int> count = 0;
  std::atomic<std::uint64_t> cluster = 0;
};

class Counter : public OnDiskStateMachine {
 public:
  explicit Counter(Files& files) : files_(files) {}

  Result<Position> StoredPosition() override { return files_.position; }
  Result<std::uint64_t> StoredCluster() override { return files_.cluster.load(); }
  Status StoreCluster(std::uint64_t cluster_id) override {
    files_.cluster = cluster_id;
    return Status::Ok();
  }
  std::string Location() const override { return "the counter's files"; }

  Result<std::string> Execute(const Command& command) override {
    if (command.value == "poison") throw std::runtime_error("a bad command");
    files_.position = command.position;
    return std::to_string(++files_.count);
  }
  Status MakeDurable() override { return Status::Ok(); }
  Result<Snapshot> TakeSnapshot() override {
    return Snapshot([count = std::to_string(files_.count)](SnapshotWriter& out) {
      return out.Append("count", count);
    });
  }
  Result<Digest> TakeDigest() override {
    return Digest(1, [count = std::to_string(files_.count)](DigestWriter& out) {
      return out.Add("count", count);
    });
  }
  Status Restore(SnapshotReader& in) override {
    files_.count = std::stoi(in.ReadAll("count").value());
    files_.position = in.position();
    return Status::Ok();
  }

 private:
  Files& files_;
};

std::unique_ptr<PNode> Start(NodeId id, const std::string& directory, Files& files,
                             const testing::MemoryNetwork& network) {
  Options options;
  options.node_id = id;
  options.members = {{kOne, "one"}, {kTwo, "two"}};
  options.data_dir = directory;
  options.limits.max_wait = kTimeout;
  options.segment_bytes = 1 << 20;
  options.disk_reserve_bytes = 0;
  options.scrub_bytes_per_second = 1 << 30;
  options.scrub_interval = std::chrono::milliseconds(100);
  options.application_version = 2;
  options.digest_interval = std::chrono::hours(1);
  Have<std::string>(options.cluster_key_file);
  Have<bool>(options.insecure_network);
  options.RegisterStateMachine(kCounter,
                               [&files](GroupId) { return std::make_unique<Counter>(files); });
  options.transport = [network](const TransportOptions& own) { return network.NewTransport(own); };
  return PNode::Start(std::move(options)).value();
}

void UseRebuilds(PNode& node, Files& files) {
  const Receipt receipt = node.Propose(kGroup, kCounter, "", {.timeout = kTimeout}).value();
  files.count = 99;
  const Position covered = node.RebuildReplica(kGroup, RebuildOptions{.timeout = kTimeout}).value();
  EXPECT(covered.instance >= receipt.position.instance && files.count == 1);

  files.count = 99;
  std::promise<Result<Position>> done;
  node.RebuildReplicaAsync(kGroup, [&](Result<Position> result) { done.set_value(result); });
  EXPECT(done.get_future().get().ok() && files.count == 1);
}

void UseStatus(PNode& node, const Files& files) {
  Eventually([&] { return node.GetNodeStatus().value().scrubs > 0; });
  const NodeStatus status = node.GetNodeStatus().value();
  EXPECT(status.directory.ok() && status.cluster_id == files.cluster);
  EXPECT(!status.release.empty() && status.peers.at(0).release == status.release);
  Have<bool>(status.peers.at(0).disk_slow);
  const Repairs& repairs = status.repairs;
  Have<std::uint64_t>(repairs.values, repairs.records, repairs.checkpoints);
  EXPECT(repairs.replicas == 2 && !repairs.last.empty());
  EXPECT(node.GetGroupStatus(kGroup).value().damage.ok());
}

void UseReleases(PNode& node) {
  EXPECT(node.Propose(kGroup, kCounter, "", {.timeout = kTimeout, .min_application_version = 3})
             .status()
             .code() == StatusCode::kNotUpgraded);
  const NodeStatus status = node.GetNodeStatus().value();
  const PeerStatus& peer = status.peers.at(0);
  EXPECT(status.application_version == peer.application_version && status.smids == peer.smids);
  Have<std::optional<std::chrono::milliseconds>>(peer.clock_offset);
  Have<Status>(peer.connection_error);
  Have<std::vector<NodeId>>(ClusterGroup().awaiting_readmission);
  Have<std::shared_ptr<Logger>>(NewStandardErrorLogger());
  static_assert(requires(const Transport& transport) {
    { transport.ConnectionError(kOne) } -> std::same_as<Status>;
    { transport.Security() } -> std::same_as<std::optional<NetworkSecurity>>;
  });
  Have<Status>(status.clock);
  Have<std::uint64_t>(status.dropped_log_lines);
  EXPECT(node.GetGroupTime(kGroup).value() > std::chrono::system_clock::now() - kTimeout);

  const Comparison found =
      node.CompareReplicas(kGroup, CompareOptions{.timeout = kTimeout}).value();
  EXPECT(found.matching == std::vector{kOne, kTwo});
  Have<std::vector<NodeId>>(found.diverged, found.disputed, found.unchecked);
  std::promise<Result<Comparison>> compared;
  node.CompareReplicasAsync(kGroup, [&](Result<Comparison> result) { compared.set_value(result); });
  EXPECT(compared.get_future().get().value().position > found.position);

  EXPECT(node.Propose(kGroup, kCounter, "poison", {.timeout = kTimeout}).status().code() ==
         StatusCode::kGroupStopped);
  const GroupStatus stopped = node.GetGroupStatus(kGroup).value();
  EXPECT(stopped.divergence.ok() && !stopped.quarantined && stopped.comparison.diverged.empty());
  const Position poison = stopped.failing_command.value_or(Position{});
  EXPECT(node.SkipCommand(kGroup, poison, SkipOptions{.timeout = kTimeout, .force = false}).ok());
  std::promise<Result<Position>> skipped;
  node.SkipCommandAsync(kGroup, poison,
                        [&](Result<Position> result) { skipped.set_value(result); });
  EXPECT(skipped.get_future().get().value() == poison);
  EXPECT(node.GetGroupStatus(kGroup).value().skipped_commands == std::vector{poison});
  Have<EventKind>(EventKind::kGroupResumed);
}

// Starts an Async call, and returns its result.
template <typename T>
Result<T> Await(const auto& start) {
  std::promise<Result<T>> end;
  start([&](Result<T> result) { end.set_value(std::move(result)); });
  return end.get_future().get();
}

void UseRequestIds(PNode& node) {
  const ProposeOptions once{.timeout = kTimeout,
                            .request_id = std::string(kMaxRequestIdBytes, 'r'),
                            .first_tried = std::chrono::system_clock::now()};
  const Receipt first = node.Propose(kGroup, kCounter, "1", once).value();
  const Receipt again = node.Propose(kGroup, kCounter, "1", once).value();
  EXPECT(!first.repeated && again.repeated && again.position == first.position);
  Have<StatusCode>(StatusCode::kTooManyRequestIds, StatusCode::kTooLate);
  const Options options;
  Have<std::chrono::milliseconds>(options.request_ids.keep, options.replace_after);
  EXPECT(options.request_ids.max_bytes > 0 && options.max_moves > 0);
  EXPECT(options.replicas == 0 && options.zone.empty());
}

void UseCluster(PNode& node) {
  const GroupLocation location = node.LocateGroup(kGroup, LocateOptions{kTimeout}).value();
  EXPECT(location.members.voters == std::vector{kOne, kTwo});
  EXPECT(Await<GroupLocation>([&](auto done) { node.LocateGroupAsync(kGroup, done); }).ok());

  const ClusterStatus status = node.GetClusterStatus(ClusterStatusOptions{kTimeout}).value();
  EXPECT(status.complete.ok() && status.groups.at(0).members == location.members);
  const ClusterNode& first = status.nodes.at(0);
  EXPECT(first.answered && first.up && ToString(first.state) == "unlisted");
  Have<std::vector<ReplicaMove>>(status.placement.moves);
  Have<std::vector<ClusterEvent>>(status.events);
  EXPECT(ToString(MoveReason::kDeadVoter) == "dead_voter");
  EXPECT(Await<ClusterStatus>([&](auto done) { node.GetClusterStatusAsync(done); }).ok());

  EXPECT(node.Drain(kOne, DrainOptions{.timeout = kTimeout}).ok());
  EXPECT(
      Await<ChangeProgress>([&](auto done) { node.DrainAsync(kOne, done, {.undo = true}); }).ok());
  EXPECT(node.DropLeftGroups(kOne, DropOptions{kTimeout}).value().groups == 0);
  EXPECT(Await<ChangeProgress>([&](auto done) { node.DropLeftGroupsAsync(kTwo, done); }).ok());
  Have<EventKind>(EventKind::kGroupLeft);

  // No node could take its place.
  EXPECT(!node.Decommission(kOne, DecommissionOptions{.timeout = kTimeout}).ok());
  EXPECT(!Await<ChangeProgress>([&](auto done) { node.DecommissionAsync(kTwo, done); }).ok());
  EXPECT(node.PausePlacement(PlacementOptions{kTimeout}).ok());
  EXPECT(Await<ChangeProgress>([&](auto done) { node.PausePlacementAsync(done); }).ok());
  EXPECT(node.ResumePlacement(PlacementOptions{kTimeout}).ok());
  EXPECT(Await<ChangeProgress>([&](auto done) { node.ResumePlacementAsync(done); }).ok());
  // The roster that the pause has made comes to list the nodes.
  Eventually([&] { return node.Recommission(kOne, PlacementOptions{kTimeout}).ok(); });
  EXPECT(Await<ChangeProgress>([&](auto done) { node.RecommissionAsync(kTwo, done); }).ok());
}

// No peer is up to confirm the copy.
void UseTrust(PNode& node) {
  const auto directory = [&] { return node.GetNodeStatus().value().directory; };
  Eventually([&] { return directory().code() == StatusCode::kNotReady; });
  EXPECT(node.TrustDirectory(TrustOptions{}).ok());
  Eventually([&] { return directory().ok(); });
}

void UseNodes(const std::string& home) {
  const testing::MemoryNetwork network;
  Files first;
  Files second;
  {
    const std::unique_ptr<PNode> one = Start(kOne, home + "/1", first, network);
    const std::unique_ptr<PNode> two = Start(kTwo, home + "/2", second, network);
    UseRebuilds(*two, second);
    UseStatus(*two, second);
    UseRequestIds(*two);
    UseCluster(*two);
    UseReleases(*two);
  }
  std::filesystem::copy(home + "/2", home + "/copy", std::filesystem::copy_options::recursive);
  UseTrust(*Start(kTwo, home + "/copy", second, network));
}

}  // namespace
}  // namespace synod

int main() {
  std::string home = std::filesystem::temp_directory_path() / "synod-api-XXXXXX";
  if (mkdtemp(home.data()) == nullptr) return 1;
  synod::UseNodes(home);
  std::filesystem::remove_all(home);
}
