// Starting and stopping, and what a start refuses.
#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "node/harness.h"

namespace synod::test {
namespace {

namespace fs = std::filesystem;
using enum StatusCode;

TEST(Start, NamesTheOptionThatIsWrong) {
  Cluster cluster(3);
  const std::vector<std::pair<std::function<void(Options&)>, std::string>> mistakes = {
      {[](Options& o) { o.node_id = {}; }, "node_id is not set"},
      {[](Options& o) { o.node_id = NodeId{9}; }, "9 is not among the members (1, 2, 3)"},
      {[](Options& o) { o.members.clear(); }, "number of members"},
      {[](Options& o) { o.members[2].id = NodeId{2}; }, "lists node 2 twice"},
      {[](Options& o) { o.members[2].address = o.members[1].address; }, "the same address"},
      {[](Options& o) { o.members[1].address = "nowhere"; }, "nowhere"},
      {[](Options& o) { o.members.resize(1), o.join = true; }, "join"},
      {[](Options& o) { o.data_dir.clear(); }, "data_dir"},
      {[](Options& o) { o.group_count = 0; }, "group_count"},
      {[](Options& o) { o.lease = {}; }, "lease"},
      {[](Options& o) { o.worker_threads = 0; }, "worker_threads"},
      {[](Options& o) { o.segment_bytes = 1; }, "segment_bytes"},
      {[](Options& o) { o.limits.max_value_bytes = 65 << 20; }, "max_value_bytes"},
      {[](Options& o) { o.limits.max_waiters = 0; }, "max_waiters"},
      {[](Options& o) { o.checkpoints.every_bytes = 0; }, "every_bytes"},
      {[](Options& o) { o.checkpoints.max_concurrent = 0; }, "max_concurrent"},
      {[](Options& o) { o.memory_budget_bytes = 1 << 20; }, "cannot hold one value"},
      {[](Options& o) { o.RegisterStateMachine(Smid{2}, nullptr); }, "SMID 2 is null"},
      {[](Options& o) { o.state_machines.push_back(o.state_machines[0]); }, "registered twice"}};
  for (const auto& [make_mistake, text] : mistakes) {
    Options options = cluster.options(1);
    make_mistake(options);
    EXPECT_THAT(PNode::Start(options), FailsWith(kInvalidArgument, text));
  }
  EXPECT_FALSE(fs::exists(cluster.options(1).data_dir));
}

TEST(Start, RefusesAPortOrDirectoryInUse) {
  Cluster cluster(1);
  Cluster other(1);
  ASSERT_TRUE(cluster.Start(1).Propose(kGroup, kJournal, "kept").ok());

  Options same_port = other.options(1);
  same_port.members = cluster.options(1).members;
  EXPECT_THAT(PNode::Start(same_port),
              FailsWith(kAddressUnavailable, same_port.members[0].address));
  other.options(1).data_dir = cluster.options(1).data_dir;
  EXPECT_THAT(PNode::Start(other.options(1)), FailsWith(kDirectoryLocked, "locked"));
  EXPECT_EQ(cluster.node(1).Read(kGroup, kJournal, "").value(), "kept");
}

TEST(Start, RefusesADirectoryMadeWithOtherOptionsAndLosesNothing) {
  Cluster cluster(1);
  ASSERT_TRUE(cluster.Start(1).Propose(kGroup, kJournal, "kept").ok());
  cluster.Stop(1);
  const auto start_with = [&](const auto& change) {
    Options options = cluster.options(1);
    change(options);
    return PNode::Start(options).status();
  };
  EXPECT_THAT(start_with([](Options& o) { o.group_count = 2; }),
              FailsWith(kInvalidArgument, "group_count is 2"));
  EXPECT_THAT(start_with([](Options& o) { o.node_id = o.members[0].id = NodeId{2}; }),
              FailsWith(kForeignDirectory, "belongs to node 1, not to node 2. Correct node_id"));
  EXPECT_THAT(start_with([](Options& o) { o.cluster_name = "other"; }),
              FailsWith(kForeignDirectory, "not to \"other\". Correct cluster_name"));
  EXPECT_THAT(start_with([](Options& o) {
                o.RegisterStateMachine(Smid{2}, [](GroupId) -> std::unique_ptr<StateMachine> {
                  throw std::runtime_error("no database");
                });
              }),
              FailsWith(kStateMachineError, "no database"));
  EXPECT_EQ(cluster.Start(1).Read(kGroup, kJournal, "").value(), "kept");
}

TEST(Start, TakesAMountPointButNotOtherPeoplesFiles) {
  Cluster cluster(1);
  const fs::path directory = cluster.options(1).data_dir;
  fs::create_directories(directory / "lost+found");
  std::ofstream(directory / "thesis.tex") << "mine";
  EXPECT_THAT(PNode::Start(cluster.options(1)), FailsWith(kForeignDirectory, "thesis.tex"));
  fs::remove(directory / "thesis.tex");
  EXPECT_TRUE(cluster.Start(1).Propose(kGroup, kJournal, "x").ok());
}

TEST(Start, FoundersWithOtherGroupCountsSaySoAndCanBeCorrected) {
  Cluster cluster(2);
  cluster.options(2).group_count = 2;
  cluster.StartAll();
  EXPECT_TRUE(Eventually([&] { return cluster.log().Said("node 2 has group_count 2"); }));
  cluster.Stop(2);
  cluster.options(2).group_count = 1;
  EXPECT_TRUE(cluster.Start(2).Propose(kGroup, kJournal, "x").ok());
}

TEST(Start, ListensApartFromItsAddress) {
  Cluster cluster(2);
  Options& options = cluster.options(1);
  options.listen_address = "no port";
  EXPECT_THAT(PNode::Start(options), FailsWith(kInvalidArgument, "listen_address"));
  // It could not bind this one, which is taken.
  options.listen_address = options.members[0].address;
  Cluster squatter(1);
  squatter.StartAll();
  options.members[0].address = squatter.options(1).members[0].address;
  cluster.StartAll();
  EXPECT_TRUE(cluster.node(2).Propose(kGroup, kJournal, "x").ok());
}

std::ptrdiff_t Count(const char* directory) {
  return std::distance(fs::directory_iterator(directory), fs::directory_iterator());
}

TEST(Stop, FreesThreadsPortsAndLocksEveryTime) {
  Cluster alone(1);
  Cluster minority(3);
  Options failing = alone.options(1);
  failing.group_count = 2;
  ASSERT_TRUE(alone.Start(1).Stop().ok());  // Sanitizers start threads of their own on first use.
  alone.Stop(1);
  const auto threads = Count("/proc/self/task");
  const auto files = Count("/proc/self/fd");
  for (int i = 0; i < 10; ++i) {
    EXPECT_TRUE(alone.Start(1).Stop().ok());
    EXPECT_FALSE(PNode::Start(failing).ok());
    EXPECT_EQ(alone.Start(1).Propose(kGroup, kJournal, "x").value().result, std::to_string(i + 1));
    alone.Stop(1);
    minority.Start(1);
    minority.Stop(1);
  }
  EXPECT_TRUE(Eventually([&] { return Count("/proc/self/task") <= threads; }));
  EXPECT_EQ(Count("/proc/self/fd"), files);
}

TEST(Stop, EndsCallsThatWaitForAMajority) {
  Cluster cluster(3);
  PNode& node = cluster.Start(1);
  constexpr auto kForEver = std::chrono::nanoseconds::max();
  auto blocked = std::async(std::launch::async, [&] {
    return node.Propose(kGroup, kJournal, "x", {.timeout = kForEver}).status();
  });
  std::atomic<int> ended = 0;
  const auto count = [&](const auto& result) {
    EXPECT_THAT(result, FailsWith(kStopped, "stopped"));
    EXPECT_FALSE(result.status().outcome_unknown());
    ++ended;
  };
  for (int i = 0; i < 100; ++i) {
    node.ProposeAsync(kGroup, kJournal, "x", count, {.timeout = kForEver});
    node.ReadAsync(kGroup, kJournal, "", count, {.timeout = kForEver});
  }
  EXPECT_TRUE(node.Stop().ok());
  EXPECT_EQ(ended, 200);
  EXPECT_EQ(blocked.get().code(), kStopped);
  EXPECT_TRUE(node.Stop().ok());
  EXPECT_FALSE(node.IsMaster(kGroup));
}

TEST(Stop, UnderLoadRunsEachCallbackOnce) {
  Cluster cluster(3);
  cluster.StartAll();
  PNode& node = cluster.node(cluster.AwaitMaster());
  std::atomic<int> calls = 0;
  std::atomic<int> callbacks = 0;
  std::atomic<int> successes = 0;
  std::atomic<bool> stopped = false;
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int i = 0; i < 50'000 && !stopped; ++i, ++calls) {
        node.ProposeAsync(kGroup, kJournal, "x", [&](const Result<Receipt>& receipt) {
          successes += receipt.ok() ? 1 : 0;
          ++callbacks;
        });
      }
    });
  }
  EXPECT_TRUE(Eventually([&] { return successes > 100; }));
  EXPECT_TRUE(node.Stop().ok());
  stopped = true;
  callers.clear();
  EXPECT_EQ(callbacks, calls);
}

TEST(Stop, ACallbackThatKeepsRetryingDoesNotRecurse) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  ASSERT_TRUE(node.Stop().ok());
  int tries = 0;
  std::function<void(const Result<Receipt>&)> retry = [&](const Result<Receipt>&) {
    if (++tries < 100'000) node.ProposeAsync(kGroup, kJournal, "x", retry);
  };
  node.ProposeAsync(kGroup, kJournal, "x", retry);
  EXPECT_EQ(tries, 100'000);
}

TEST(Stop, EndsItsCallsEvenInsideAnotherNodesRefusal) {
  Cluster minority(3);
  Cluster other(1);
  std::atomic<bool> ended = false;
  minority.Start(1).TransferMasterAsync(kGroup, NodeId{2},
                                        [&](const Result<Term>&) { ended = true; },
                                        {.timeout = std::chrono::hours(1)});
  std::promise<bool> ended_in_time;
  other.Start(1).ProposeAsync(GroupId{7}, kJournal, "", [&](const Result<Receipt>&) {
    minority.Stop(1);
    ended_in_time.set_value(ended);
  });
  EXPECT_TRUE(ended_in_time.get_future().get());
  other.Stop(1);
}

TEST(Stop, ACallbackMayDestroyItsNode) {
  Cluster cluster(1);
  std::unique_ptr<PNode> node = PNode::Start(cluster.options(1)).value();
  std::promise<void> returned;
  std::atomic<bool> destroyed = false;
  node->ProposeAsync(kGroup, kJournal, "x", [&](const Result<Receipt>&) {
    returned.get_future().wait();
    node.reset();
    destroyed = true;
  });
  returned.set_value();
  ASSERT_TRUE(Eventually([&] { return destroyed.load(); }));
  EXPECT_TRUE(Eventually([&] { return PNode::Start(cluster.options(1)).ok(); }));
}

}  // namespace
}  // namespace synod::test
