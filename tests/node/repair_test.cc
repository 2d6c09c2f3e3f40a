// Damage that a running node repairs, and replicas that it rebuilds.
#include <atomic>

#include "node/harness.h"
#include "synod/testing/memory_log.h"

namespace synod::test {
namespace {

using enum StatusCode;

constexpr GroupId kSecondGroup{1};

// A Journal whose text a test can spoil, as a bug or bad memory would.
class FickleJournal final : public Journal {
 public:
  explicit FickleJournal(std::shared_ptr<std::atomic<bool>> garbles)
      : garbles_(std::move(garbles)) {}

  Result<std::string> Execute(const Command& command) override {
    Command executed = command;
    if (*garbles_) executed.value = "?";
    return Journal::Execute(executed);
  }

 private:
  const std::shared_ptr<std::atomic<bool>> garbles_;
};

TEST(RebuildReplica, ReplacesOneGroupsStateForGoodAndKeepsTheVote) {
  Cluster cluster(3);
  cluster.Configure([](Options& options) { options.group_count = 2; });
  const auto garbles = std::make_shared<std::atomic<bool>>(true);
  cluster.options(3).state_machines.clear();
  cluster.options(3).RegisterStateMachine(
      kJournal, [garbles](GroupId) { return std::make_unique<FickleJournal>(garbles); });
  cluster.StartAll();
  PNode& node = cluster.node(3);
  const Receipt receipt = Must(node.Propose(kGroup, kJournal, "a"));
  Must(node.Propose(kSecondGroup, kJournal, "b"));
  Must(node.Checkpoint(kGroup));
  *garbles = false;
  ASSERT_EQ(Must(node.Read(kGroup, kJournal, "")), "?");

  EXPECT_GE(Must(node.RebuildReplica(kGroup)), receipt.position);
  EXPECT_EQ(Must(node.Read(kGroup, kJournal, "")), "a");
  EXPECT_EQ(Must(node.Read(kSecondGroup, kJournal, "")), "?");
  EXPECT_EQ(Must(node.GetNodeStatus()).repairs.replicas, 1);

  cluster.Stop(3);
  cluster.Start(3);
  cluster.AwaitPeers();
  cluster.Stop(1);
  Must(cluster.node(3).Propose(kGroup, kJournal, "c"));
  EXPECT_EQ(Must(cluster.node(3).Read(kGroup, kJournal, "")), "ac");
  EXPECT_EQ(Must(cluster.node(3).GetGroupStatus(kGroup)).members.version, 1);
}

TEST(RebuildReplica, SaysWhyItCannot) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  Must(node.Propose(kGroup, kJournal, "a"));
  EXPECT_THAT(node.RebuildReplica(kGroup), FailsWith(kInvalidArgument, "no other member"));
  EXPECT_THAT(node.RebuildReplica(kSecondGroup), FailsWith(kUnknownGroup, "no group 1"));
  EXPECT_EQ(Must(node.Read(kGroup, kJournal, "")), "a");
  Must(node.Stop());
  EXPECT_EQ(node.RebuildReplica(kGroup).status().code(), kStopped);
}

TEST(RebuildReplica, AfterATimeoutTheReplicaGoesOnWithItsState) {
  Cluster cluster(2);
  cluster.StartAll();
  PNode& node = cluster.node(2);
  Must(node.Propose(kGroup, kJournal, "a"));
  cluster.Stop(1);
  EXPECT_EQ(
      node.RebuildReplica(kGroup, {.timeout = std::chrono::milliseconds(200)}).status().code(),
      kDeadlineExceeded);
  cluster.Start(1);
  EXPECT_EQ(Must(node.Propose(kGroup, kJournal, "b")).result, "2");
  EXPECT_EQ(Must(node.GetNodeStatus()).repairs.replicas, 0);
}

TEST(Scrub, RepairsAValueInACustomStorageThatNobodyReads) {
  const std::vector<::synod::testing::MemoryLog> disks(3);
  Cluster cluster(3);
  cluster.Configure([&](Options& options) {
    options.scrub_interval = std::chrono::milliseconds(50);
    options.log_storage = [&](const LogStorageOptions& place) {
      return disks.at(place.node_id.value() - 1).Open();
    };
  });
  cluster.StartAll();
  PNode& node = cluster.node(3);
  const std::uint64_t instance = Must(node.Propose(kGroup, kJournal, "precious")).position.instance;
  Must(node.Propose(kGroup, kJournal, "!"));
  const auto stored = [&] {
    const auto values = Must(disks[2].Open()->ReadEntries({kGroup, instance, instance}, {}));
    return values.empty() ? "" : std::string(values[0].view());
  };
  ASSERT_TRUE(Eventually([&] { return stored().ends_with("precious"); }));
  const LogRecord damaged{LogRecord::Kind::kEntry, kGroup, instance, Bytes(stored() + "?")};
  Must(disks[2].Open()->Write({&damaged, 1}, {}));

  ASSERT_TRUE(Eventually([&] { return Must(node.GetNodeStatus()).repairs.values != 0; }));
  EXPECT_THAT(stored(), ::testing::EndsWith("precious"));
  EXPECT_THAT(Must(node.GetNodeStatus()).repairs.last,
              ::testing::HasSubstr("instance " + std::to_string(instance)));
  EXPECT_TRUE(Eventually([&] { return Must(node.GetGroupStatus(kGroup)).damage.ok(); }));

  // With no peer to ask, it executes the value from its own storage.
  for (const int id : {1, 2, 3}) cluster.Stop(id);
  cluster.Start(3);
  EXPECT_TRUE(Eventually([&] {
    const auto text =
        cluster.node(3).Read(kGroup, kJournal, "", {.consistency = Consistency::kLocal});
    return text.ok() && text.value().starts_with("precious");
  }));
}

}  // namespace
}  // namespace synod::test
