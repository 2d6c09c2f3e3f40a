// A node beside a logger that blocks, a limit on threads and other users of the machine.
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "node/harness.h"
#include "support/held_logger.h"
#include "support/no_new_threads.h"

namespace synod::test {
namespace {

class DroppedLinesCounter final : public Metrics {
 public:
  void Record(const Metric& metric, double value) override {
    if (metric.name == "synod_dropped_log_lines_total") total += static_cast<std::uint64_t>(value);
  }

  std::atomic<std::uint64_t> total = 0;
};

TEST(BlockedLogger, StallsNoElectionAndItsLostLinesAreCounted) {
  Cluster cluster(3);
  const auto logger = std::make_shared<HeldLogger>();
  const auto counter = std::make_shared<DroppedLinesCounter>();
  cluster.options(1).master_priority = 9;
  cluster.options(2).logger = logger;
  cluster.options(2).metrics = counter;
  cluster.StartAll();
  cluster.AwaitPeers();
  logger->Hold(true);
  cluster.Stop(1);
  ASSERT_TRUE(Eventually([&] { return logger->blocked(); }));
  PNode& node = cluster.node(2);
  const ProposeOptions patient{.timeout = std::chrono::minutes(1)};
  for (int i = 0; i < 30; ++i) {
    const auto noisy = [](auto) { throw std::runtime_error(std::string(100'000, 'x')); };
    node.ProposeAsync(kGroup, kJournal, "a", noisy, patient);
  }
  EXPECT_EQ(Must(node.Propose(kGroup, kJournal, "b", patient)).result, "31");
  EXPECT_TRUE(Eventually([&] {
    const std::uint64_t dropped = Must(node.GetNodeStatus()).dropped_log_lines;
    return dropped >= 15 && dropped == counter->total;
  }));
  logger->Hold(false);
  EXPECT_TRUE(Eventually([&] { return logger->Said("node 2: dropped "); }));
}

TEST(BlockedLogger, StallsNeitherStartNorStop) {
  Cluster cluster(1);
  const auto logger = std::make_shared<HeldLogger>();
  logger->Hold(true);
  cluster.options(1).logger = logger;
  Must(cluster.Start(1).Propose(kGroup, kJournal, "a"));
  EXPECT_TRUE(cluster.node(1).Stop().ok());
  cluster.Stop(1);
  EXPECT_TRUE(logger->blocked());
  logger->Hold(false);
}

TEST(HealthyLogger, HasTheLinesOfAStartThatFailed) {
  Cluster cluster(1);
  cluster.options(1).RegisterStateMachine(
      Smid{77}, [](GroupId) -> std::unique_ptr<StateMachine> { throw std::runtime_error("no"); });
  EXPECT_FALSE(PNode::Start(cluster.options(1)).ok());
  EXPECT_TRUE(cluster.log().Said("node 1: start 1 in"));
}

TEST(HealthyLogger, IsStandardErrorForWarningsIfThereIsNone) {
  Cluster cluster(1);
  cluster.options(1).logger = nullptr;
  cluster.options(1).unsafe_disable_sync = true;
  testing::internal::CaptureStderr();
  cluster.Start(1);
  cluster.Stop(1);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_THAT(said, testing::HasSubstr("synod warning: node 1: unsafe_disable_sync is on"));
  EXPECT_THAT(said, testing::Not(testing::HasSubstr("listening on")));
}

TEST(HealthyLogger, GivesStandardErrorTheLevelThatIsAskedForAndTheTime) {
  Cluster cluster(1);
  cluster.options(1).logger = nullptr;
  cluster.options(1).log_level = LogLevel::kInfo;
  testing::internal::CaptureStderr();
  Settings settings = cluster.Start(1).GetSettings();
  EXPECT_EQ(settings.log_level, LogLevel::kWarning);
  settings.log_level = LogLevel::kDebug;
  EXPECT_TRUE(cluster.node(1).SetSettings(settings).ok());
  Must(cluster.node(1).CreateGroup({.voters = {NodeId{1}}}));
  cluster.Stop(1);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("[0-9]{4}-..-..T..:..:..\\.[0-9]{3}Z synod debug: node 1: "));
}

TEST(ThreadLimit, RefusesAStart) {
  Cluster cluster(1);
  const NoNewThreads limit;
  EXPECT_THAT(PNode::Start(cluster.options(1)).status(),
              FailsWith(StatusCode::kIoError, "the system refused a thread"));
}

TEST(ThreadLimit, LetsARunningNodeBackUpAndBeDestroyedFromACallback) {
  Cluster cluster(1);
  Options options = cluster.options(1);
  options.metrics = std::make_shared<DroppedLinesCounter>();
  const std::weak_ptr<Metrics> alive = options.metrics;
  std::unique_ptr<PNode> node = Must(PNode::Start(std::move(options)));
  const NoNewThreads limit;
  EXPECT_THROW(std::thread([] {}).join(), std::system_error);
  Must(node->Propose(kGroup, kJournal, "a"));
  Must(node->Backup(cluster.options(1).data_dir + "-backup"));
  std::atomic<bool> returned = false;
  std::atomic<bool> destroyed = false;
  node->ProposeAsync(kGroup, kJournal, "b", [&](auto) {
    returned.wait(false);
    node.reset();
    destroyed = true;
  });
  returned = true;
  returned.notify_all();
  EXPECT_TRUE(Eventually([&] { return destroyed && alive.expired(); }));
}

int ModeOf(const std::filesystem::path& path) {
  return static_cast<int>(std::filesystem::status(path).permissions());
}

void MakeOpenDirectory(const std::filesystem::path& path) {
  std::filesystem::create_directories(path);
  std::filesystem::permissions(path, std::filesystem::perms{0755});
}

TEST(PrivateDirectories, HoldTheDataAndTheBackups) {
  Cluster cluster(1);
  const std::filesystem::path data = cluster.options(1).data_dir;
  const std::filesystem::path parent = data.parent_path();
  cluster.options(1).data_dir += "/";
  const mode_t before = umask(022);
  Must(cluster.Start(1).Propose(kGroup, kJournal, "a"));
  umask(before);
  EXPECT_EQ(ModeOf(data), 0700);
  EXPECT_EQ(ModeOf(parent), 0755);

  cluster.Stop(1);
  MakeOpenDirectory(data);  // As release 1.0 left it.
  PNode& node = cluster.Start(1);
  EXPECT_EQ(ModeOf(data), 0700);

  MakeOpenDirectory(parent / "existing");
  for (const char* name : {"existing", "new"}) {
    Must(node.Backup((parent / name).string()));
    EXPECT_EQ(ModeOf(parent / name), 0700) << name;
  }
}

TEST(PrivateDirectories, AreNotMadeOfADirectoryGivenByMistake) {
  Cluster cluster(1);
  const std::filesystem::path home = cluster.options(1).data_dir + "-home";
  MakeOpenDirectory(home);
  std::ofstream(home / "letter") << "mine";
  EXPECT_EQ(cluster.Start(1).Backup(home.string()).status().code(), StatusCode::kForeignDirectory);
  cluster.Stop(1);
  cluster.options(1).data_dir = home;
  EXPECT_EQ(PNode::Start(cluster.options(1)).status().code(), StatusCode::kForeignDirectory);
  EXPECT_EQ(ModeOf(home), 0755);
}

}  // namespace
}  // namespace synod::test
