// Status, run-time settings and metrics.
#include <atomic>
#include <map>
#include <set>

#include "node/harness.h"
#include "support/hooked_transport.h"

namespace synod::test {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::FieldsAre;
using testing::HasSubstr;

// Waits until `verdict` of the node's status is OK, or else has `text` in its message.
bool Reports(const PNode& node, Status NodeStatus::* verdict, const std::string& text = "") {
  Status last;
  const bool seen = Eventually([&] {
    last = Must(node.GetNodeStatus()).*verdict;
    return text.empty() ? last.ok() : last.message().find(text) != std::string::npos;
  });
  if (!seen) ADD_FAILURE() << "it says: " << last.ToString();
  return seen;
}

class RecordingMetrics final : public Metrics {
 public:
  void Record(const Metric& metric, double value) override {
    const std::lock_guard lock(mutex_);
    Tally& tally = tallies_[std::string(metric.name) + " " + std::string(metric.label_value)];
    ++tally.samples;
    tally.value = value + (metric.kind == MetricKind::kGauge ? 0 : tally.value);
    EXPECT_GE(value, 0) << metric.name;
  }

  double value(const std::string& name, const std::string& label = "") {
    const std::lock_guard lock(mutex_);
    return tallies_[name + " " + label].value;
  }
  int samples(const std::string& name, const std::string& label = "") {
    const std::lock_guard lock(mutex_);
    return tallies_[name + " " + label].samples;
  }

 private:
  struct Tally {
    int samples = 0;
    double value = 0;
  };
  std::mutex mutex_;
  std::map<std::string, Tally> tallies_;
};

TEST(NodeStatusTest, ANodeIsReadyOnceItsClusterServes) {
  Cluster cluster(3);
  const PNode& first = cluster.Start(1);
  EXPECT_TRUE(Reports(first, &NodeStatus::ready, "waits to found or join"));
  EXPECT_TRUE(Must(first.GetNodeStatus()).live.ok());
  EXPECT_EQ(Must(first.GetNodeStatus()).cluster_id, 0);

  cluster.Start(2);
  cluster.Start(3).SetMasterPriority(7);
  for (const int id : {1, 2, 3}) ASSERT_TRUE(Reports(cluster.node(id), &NodeStatus::ready));
  const auto peer = [&](int id, std::uint32_t priority) {
    return FieldsAre(NodeId{id}, cluster.options(1).members[id - 1].address, true, true, false,
                     priority, false, "1.1", 0, testing::Optional(testing::Contains(kJournal)),
                     testing::Ne(std::nullopt), std::nullopt, testing::Property(&Status::ok, true));
  };
  EXPECT_TRUE(Eventually([&] {
    return testing::Value(Must(first.GetNodeStatus()).peers, ElementsAre(peer(2, 1), peer(3, 7)));
  }));
  const NodeStatus status = Must(first.GetNodeStatus());
  EXPECT_NE(status.cluster_id, 0);
  EXPECT_EQ(status.cluster_id, Must(cluster.node(2).GetNodeStatus()).cluster_id);
  EXPECT_EQ(status.address, cluster.options(1).members[0].address);

  cluster.Stop(2);
  cluster.Stop(3);
  EXPECT_TRUE(Reports(first, &NodeStatus::ready, "group 0 has no master"));
  EXPECT_TRUE(Reports(cluster.Start(cluster.AddJoiner(1)), &NodeStatus::ready, "member of no"));
}

TEST(NodeStatusTest, StoppingIsSafeOnlyWhileTheOthersMakeAMajority) {
  Cluster cluster(3);
  cluster.Configure([](Options& options) { options.auto_readmit = false; });
  cluster.StartAll();
  for (const int id : {1, 2, 3}) ASSERT_TRUE(Reports(cluster.node(id), &NodeStatus::ready));
  const auto safe = &NodeStatus::safe_to_stop;
  EXPECT_TRUE(Reports(cluster.node(1), safe));
  cluster.Stop(3);
  EXPECT_TRUE(Reports(cluster.node(1), safe, "node 3 is down"));
  cluster.Start(3);
  EXPECT_TRUE(Reports(cluster.node(1), safe));

  cluster.Wipe(3);
  EXPECT_TRUE(Reports(cluster.Start(3), &NodeStatus::ready, "readmitted"));
  EXPECT_TRUE(Reports(cluster.node(1), safe, "node 3 has lost its data directory"));
  Must(cluster.node(1).ChangeMembers(kGroup, MemberChange::Readmit(kThree)));
  EXPECT_TRUE(Reports(cluster.node(1), safe));

  cluster.node(2).SetMasterPriority(0);
  cluster.node(3).SetMasterPriority(0);
  EXPECT_TRUE(Reports(cluster.node(1), safe, "node 3 has master priority 0"));

  Cluster alone(1);
  EXPECT_TRUE(Reports(alone.Start(1), safe, "too few voters"));
}

TEST(NodeStatusTest, ANodeWhoseProtocolIsStuckIsNotLive) {
  std::atomic<bool> stuck = false;
  Cluster cluster(2);
  cluster.options(1).transport = HookedTransport::Factory({.send = [&] { stuck.wait(true); }});
  cluster.StartAll();
  cluster.AwaitMaster();
  stuck = true;
  EXPECT_TRUE(Reports(cluster.node(1), &NodeStatus::live, "has not run"));
  EXPECT_FALSE(Must(cluster.node(1).GetNodeStatus()).ready.ok());
  stuck = false;
  stuck.notify_all();
  EXPECT_TRUE(Reports(cluster.node(1), &NodeStatus::live));
}

TEST(GroupStatusTest, TheMasterKnowsHowFarEachReplicaLags) {
  Cluster cluster(3);
  cluster.options(2).master_priority = cluster.options(3).master_priority = 0;
  cluster.StartAll();
  PNode& master = cluster.node(1);
  const auto settles = [&](const auto& replicas) {
    return Eventually(
        [&] { return testing::Value(Must(master.GetGroupStatus(kGroup)).replicas, replicas); });
  };
  const std::uint64_t first = Must(master.Propose(kGroup, kJournal, "a")).position.instance;
  ASSERT_TRUE(settles(ElementsAre(FieldsAre(kTwo, first, 0), FieldsAre(kThree, first, 0))));
  cluster.Stop(3);
  for (int i = 0; i < 5; ++i) Must(master.Propose(kGroup, kJournal, "b"));
  const std::uint64_t last = first + 5;
  EXPECT_TRUE(settles(ElementsAre(FieldsAre(kTwo, last, 0), FieldsAre(kThree, first, 5))));
  EXPECT_EQ(Must(master.GetGroupStatus(kGroup)).durable_instance, last);
  EXPECT_THAT(Must(cluster.node(2).GetGroupStatus(kGroup)).replicas, testing::IsEmpty());

  EXPECT_GE(Must(cluster.Start(3).GetGroupStatus(kGroup)).durable_instance, first);
  EXPECT_TRUE(settles(testing::Each(Field(&ReplicaStatus::lag_instances, 0))));
  EXPECT_TRUE(Eventually(
      [&] { return Must(cluster.node(3).GetGroupStatus(kGroup)).durable_instance == last; }));
}

TEST(GroupStatusTest, TheLastErrorOutlivesItsCause) {
  std::atomic<bool> failing = true;
  Cluster cluster(1, [&](const Command& command) {
    if (command.value == "poison") throw std::runtime_error("poisoned");
    return failing ? Status(StatusCode::kIoError, "out of ink") : Status::Ok();
  });
  PNode& node = cluster.Start(1);
  EXPECT_TRUE(Must(node.GetGroupStatus(kGroup)).last_error.ok());
  const auto before = std::chrono::system_clock::now();
  node.ProposeAsync(kGroup, kJournal, "a", nullptr);
  EXPECT_TRUE(Reports(node, &NodeStatus::ready, "retrying"));
  failing = false;
  EXPECT_TRUE(Reports(node, &NodeStatus::ready));
  const GroupStatus status = Must(node.GetGroupStatus(kGroup));
  EXPECT_TRUE(status.error.ok());
  EXPECT_THAT(status.last_error, FailsWith(StatusCode::kIoError, "out of ink"));
  EXPECT_GE(status.last_error_time, before);

  node.ProposeAsync(kGroup, kJournal, "poison", nullptr);
  EXPECT_TRUE(Reports(node, &NodeStatus::ready, "group 0 has stopped"));
  EXPECT_THAT(Must(node.GetGroupStatus(kGroup)).last_error.message(), HasSubstr("poisoned"));
}

TEST(SettingsTest, LimitsChangeWhileTheNodeRuns) {
  Cluster cluster(2);
  PNode& node = cluster.Start(1);
  Settings settings = node.GetSettings();
  EXPECT_EQ(settings.limits.max_wait, cluster.options(1).limits.max_wait);
  settings.limits.max_value_bytes = 3;
  settings.limits.max_waiters = 1;
  ASSERT_TRUE(node.SetSettings(settings).ok());
  EXPECT_THAT(node.Propose(kGroup, kJournal, "four"), FailsWith(StatusCode::kValueTooLarge, "3"));
  node.ProposeAsync(kGroup, kJournal, "a", nullptr, {.timeout = std::chrono::minutes(1)});
  EXPECT_THAT(node.Propose(kGroup, kJournal, "b"), FailsWith(StatusCode::kTooManyWaiters, ""));

  Settings wrong;
  wrong.limits.max_in_flight_bytes = 0;
  EXPECT_THAT(node.SetSettings(wrong), FailsWith(StatusCode::kInvalidArgument, "max_in_flight"));
  EXPECT_EQ(node.GetSettings().limits.max_waiters, 1);

  ASSERT_TRUE(node.SetSettings({}).ok());
  cluster.Start(2);
  EXPECT_EQ(Must(node.Propose(kGroup, kJournal, "four")).result, "5");
  ASSERT_TRUE(node.Stop().ok());
  EXPECT_THAT(node.SetSettings({}), FailsWith(StatusCode::kStopped, ""));
}

TEST(SettingsTest, LessRetentionTrimsAnIdleGroupAndTheLogLevelMoves) {
  Cluster cluster(1);
  PNode& node = cluster.Start(1);
  Must(node.Propose(kGroup, kJournal, "a"));
  const Position covered = Must(node.Checkpoint(kGroup));
  EXPECT_EQ(Must(node.GetGroupStatus(kGroup)).trimmed_instance, 0);
  EXPECT_FALSE(cluster.log().Said("checkpoint at instance"));

  ASSERT_TRUE(
      node.SetSettings({.limits = {}, .retain_bytes = 0, .log_level = LogLevel::kDebug}).ok());
  EXPECT_TRUE(Eventually(
      [&] { return Must(node.GetGroupStatus(kGroup)).trimmed_instance == covered.instance; }));
  Must(node.Propose(kGroup, kJournal, "b"));
  Must(node.Checkpoint(kGroup));
  EXPECT_TRUE(Eventually([&] { return cluster.log().Said("checkpoint at instance"); }));
}

TEST(MetricsTest, EachSeriesIsListedOnceAtItsIndex) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Metric& metric : ListMetrics()) {
    EXPECT_EQ(metric.index, seen.size());
    EXPECT_TRUE(seen.emplace(metric.name, metric.label_value).second) << metric.name;
    EXPECT_EQ(metric.name.ends_with("_total"), metric.kind == MetricKind::kCounter) << metric.name;
  }
}

TEST(MetricsTest, TheyCountWhatHappened) {
  Cluster cluster(3);
  const auto metrics = std::make_shared<RecordingMetrics>();
  cluster.options(1).metrics = metrics;
  cluster.options(1).limits.max_value_bytes = 10;
  cluster.options(2).master_priority = cluster.options(3).master_priority = 0;
  cluster.StartAll();
  PNode& node = cluster.node(1);
  Must(node.Propose(kGroup, kJournal, "first"));
  cluster.Stop(3);
  for (int i = 0; i < 19; ++i) Must(node.Propose(kGroup, kJournal, "value"));
  EXPECT_FALSE(node.Propose(kGroup, kJournal, "far too large").ok());
  EXPECT_FALSE(node.Propose(GroupId{9}, kJournal, "nowhere").ok());
  Must(node.Checkpoint(kGroup));

  EXPECT_EQ(metrics->value("synod_commands_total"), 20);
  EXPECT_EQ(metrics->samples("synod_proposal_seconds"), 20);
  EXPECT_GE(metrics->value("synod_batch_values"), 20);
  EXPECT_GT(metrics->value("synod_batch_bytes"), 100);
  for (const char* stage : {"wait", "send", "sync", "majority", "execute"}) {
    EXPECT_GE(metrics->samples("synod_stage_seconds", stage), 19) << stage;
  }
  EXPECT_GT(metrics->value("synod_stage_seconds", "sync"), 0);
  EXPECT_EQ(metrics->value("synod_refusals_total", "value_too_large"), 1);
  EXPECT_EQ(metrics->value("synod_refusals_total", "other"), 1);
  EXPECT_GE(metrics->value("synod_elections_won_total"), 1);
  EXPECT_GE(metrics->value("synod_elections_total"), metrics->value("synod_elections_won_total"));
  EXPECT_EQ(metrics->value("synod_checkpoints_total", "written"), 1);
  EXPECT_TRUE(Eventually([&] {
    return metrics->value("synod_replica_lag_instances") >= 19 &&
           metrics->value("synod_peers", "down") == 1 && metrics->value("synod_groups_led") == 1 &&
           metrics->value("synod_ready") == 1 && metrics->value("synod_safe_to_stop") == 0 &&
           metrics->value("synod_log_bytes") > 0;
  }));
  for (const Metric& metric : ListMetrics()) {
    if (metric.kind != MetricKind::kGauge) continue;
    EXPECT_GT(metrics->samples(std::string(metric.name), std::string(metric.label_value)), 0)
        << metric.name;
  }

  cluster.Stop(2);
  const auto late = node.Propose(kGroup, kJournal, "x", {.timeout = std::chrono::milliseconds(50)});
  EXPECT_EQ(late.status().outcome_unknown()
                ? metrics->value("synod_unknown_outcomes_total")
                : metrics->value("synod_refusals_total", "deadline_exceeded"),
            1);
}

}  // namespace
}  // namespace synod::test
