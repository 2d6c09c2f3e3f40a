// Many groups that are created, used and destroyed at once.
#include <malloc.h>

#include <atomic>
#include <cstdint>
#include <thread>

#include "node/harness.h"

namespace synod::test {
namespace {

class ChurnTest : public testing::Test {
 protected:
  static constexpr int kNodes = 3;
  static constexpr int kThreads = 32;

  void SetUp() override {
    cluster_.Configure([](Options& options) { options.unsafe_disable_sync = true; });
    cluster_.StartAll();
    cluster_.AwaitPeers();
    for (int id = 1; id <= kNodes; ++id) {
      cluster_.node(id).Subscribe([destroyed = destroyed_](const Event& event) {
        if (event.kind == EventKind::kGroupDestroyed) ++*destroyed;
      });
    }
  }

  void TearDown() override {
    for (const char* alarm : {"Corruption", "missing from the log", "damaged"}) {
      EXPECT_FALSE(cluster_.log().Said(alarm)) << alarm;
    }
  }

  // Each thread calls `use` with a node and a new group, and destroys that, `rounds` times.
  void Churn(int rounds, const std::function<void(PNode&, GroupId)>& use) {
    const int goal = *destroyed_ + kThreads * rounds * kNodes;
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, &node = cluster_.node(thread % kNodes + 1)] {
        constexpr std::chrono::minutes kPatience{1};
        for (int round = 0; round < rounds; ++round) {
          const GroupId group = Must(node.CreateGroup({Nodes({1, 2, 3})}, {.timeout = kPatience}));
          Must(node.Propose(group, kJournal, "value", {.timeout = kPatience}));
          // A member that first hears of a group after its end never holds it.
          for (int id = 1; id <= kNodes; ++id) ASSERT_TRUE(Joins(cluster_.node(id), group));
          use(node, group);
          Must(node.DestroyGroup(group, {.timeout = kPatience}));
        }
      });
    }
    threads.clear();
    ASSERT_TRUE(Eventually([&] { return *destroyed_ == goal; }));
  }

  std::shared_ptr<std::atomic<int>> destroyed_ = std::make_shared<std::atomic<int>>();
  Cluster cluster_{kNodes};
};

TEST_F(ChurnTest, EveryCallUnderWayEnds) {
  const auto pending = std::make_shared<std::atomic<int>>();
  const auto counted = [&] {
    ++*pending;
    return [pending](const auto&) { --*pending; };
  };
  std::atomic<GroupId> latest;
  const std::jthread bystander([&](const std::stop_token& stop) {
    for (PNode& node = cluster_.node(1); !stop.stop_requested();) {
      for (const GroupId group : node.ListGroups()) static_cast<void>(node.GetGroupStatus(group));
      static_cast<void>(node.GetNodeStatus());
      static_cast<void>(node.Read(latest, kJournal, ""));
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  Churn(10, [&](PNode&, GroupId group) {
    latest = group;
    for (int id = 1; id <= kNodes; ++id) {
      PNode& node = cluster_.node(id);
      node.ProposeAsync(group, kJournal, "more", counted());
      node.ReadAsync(group, kJournal, "", counted());
      node.ReadLogAsync(group, {}, counted());
      node.CheckpointAsync(group, counted());
      node.WaitForAsync(group, {1000, 0}, counted());
      static_cast<void>(node.TellMaster(group, kJournal, "note"));
    }
  });
  EXPECT_TRUE(Eventually([&] { return *pending == 0; }));
  for (int id = 1; id <= kNodes; ++id) {
    PNode& node = cluster_.node(id);
    EXPECT_TRUE(Eventually([&] { return Must(node.GetNodeStatus()).queued_bytes == 0; }));
    EXPECT_THAT(node.GetGroupStatus(latest), FailsWith(StatusCode::kUnknownGroup, "destroyed"));
    EXPECT_TRUE(node.DestroyGroup(latest).ok());
  }
}

std::int64_t AllocatedBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

TEST_F(ChurnTest, ADestroyedGroupLeavesLittleInMemory) {
  if (AllocatedBytes() == 0) GTEST_SKIP() << "a sanitizer has replaced malloc";
  constexpr int kRounds = 40;
  const auto nothing = [](PNode&, GroupId) {};
  ASSERT_NO_FATAL_FAILURE(Churn(5, nothing));
  const std::int64_t before = AllocatedBytes();
  ASSERT_NO_FATAL_FAILURE(Churn(kRounds, nothing));
  // Most of what is left is in the index's write buffer, which is bounded. An idle group has 8 KB.
  std::int64_t per_replica = 0;
  EXPECT_TRUE(Eventually([&] {
    per_replica = (AllocatedBytes() - before) / (kThreads * kRounds * kNodes);
    return per_replica < 2500;
  })) << per_replica
      << " bytes for each";
  RecordProperty("bytes_per_replica", static_cast<int>(per_replica));
}

}  // namespace
}  // namespace synod::test
