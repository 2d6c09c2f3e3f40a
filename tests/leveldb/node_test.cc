// The state machine of docs/leveldb.md, on real nodes.

#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <fstream>

#include "cluster/process.h"
#include "leveldb_page.h"
#include "support/free_port.h"
#include "support/must.h"
#include "synod/testing/test_cluster.h"

namespace synod::test {
namespace {

using ::testing::HasSubstr;

constexpr GroupId kFirst{0};
constexpr std::chrono::minutes kLongWait{1};

std::string Order(PNode& node, const std::string& command, GroupId group = kFirst) {
  return Must(node.Propose(group, kStock, command, {.timeout = kLongWait})).result;
}

std::string Ask(PNode& node, const std::string& item, GroupId group = kFirst) {
  return Must(node.Read(group, kStock, item, {.timeout = kLongWait}));
}

TEST(LevelDbClusterTest, SurvivesCrashesAndAWipeAndRunsItsTimersEverywhere) {
  const auto cluster = Must(testing::TestCluster::Start(
      {.group_count = 2, .configure = [](Options& options, auto&) { RegisterStock(options); }}));
  const auto node = [&](int id) { return cluster->node(NodeId{id}); };
  EXPECT_EQ(Order(*node(1), "add pears 7"), "7");
  EXPECT_EQ(Order(*node(2), "add plums 2", GroupId{1}), "2");
  EXPECT_EQ(Order(*node(3), "add pears -8"), "refused");
  ASSERT_TRUE(cluster->Wipe(NodeId{3}).ok());
  EXPECT_EQ(Order(*node(1), "add figs 1"), "1");
  EXPECT_EQ(Order(*node(1), "expire figs 1000"), "1");
  ASSERT_TRUE(cluster->TrimLogs().ok());
  ASSERT_TRUE(cluster->Crash(NodeId{1}).ok());
  for (const int id : {1, 3}) ASSERT_TRUE(cluster->Restart(NodeId{id}).ok());
  for (const int id : {1, 2, 3}) {
    EXPECT_TRUE(Eventually([&] { return Ask(*node(id), "") == "pears 7\n"; }));
    EXPECT_EQ(Ask(*node(id), "pl", GroupId{1}), "plums 2\n");
  }
  EXPECT_EQ(cluster->CheckRestore(NodeId{2}).message(), "");
}

class LevelDbNodeTest : public ::testing::Test {
 protected:
  Options Alone(const std::string& name = "data") {
    Options options = options_;
    options.node_id = NodeId{1};
    options.members = {{NodeId{1}, "127.0.0.1:" + std::to_string(FreePorts(1)[0])}};
    options.data_dir = directory_.path() / name;
    options.segment_bytes = options.disk_reserve_bytes = 1 << 20;
    return options;
  }

  void Register(const LevelDbOptions& leveldb, Smid smid = kStock) {
    RegisterLevelDbStateMachine(
        options_, smid, [](GroupId) { return std::make_unique<Stock>(); }, leveldb);
  }

  TemporaryDirectory directory_;
  Options options_;
};

TEST_F(LevelDbNodeTest, CopiesOfTheOptionsShareNothingAndStopFreesTheDatabase) {
  RegisterStock(options_);
  const auto one = Must(PNode::Start(Alone("one")));
  const auto other = Must(PNode::Start(Alone("other")));
  EXPECT_EQ(Order(*one, "add pears 7"), "7");
  EXPECT_EQ(Must(Count(*one, "pears")), 7);
  EXPECT_EQ(Ask(*other, ""), "");
  EXPECT_TRUE(std::filesystem::exists(directory_.path() / "one/leveldb-1/CURRENT"));
  ASSERT_TRUE(one->Stop().ok());
  EXPECT_EQ(Ask(*Must(PNode::Start(Alone("one"))), ""), "pears 7\n");
}

TEST_F(LevelDbNodeTest, ADeletedDatabaseIsRebuiltWithAWarning) {
  RegisterStock(options_);
  ::testing::internal::CaptureStderr();
  Order(*Must(PNode::Start(Alone())), "add pears 7");
  EXPECT_EQ(Ask(*Must(PNode::Start(Alone())), ""), "pears 7\n");
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::Not(HasSubstr("is missing")));
  std::filesystem::remove_all(directory_.path() / "data/leveldb-1");
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(Ask(*Must(PNode::Start(Alone())), ""), "pears 7\n");
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("leveldb-1 is missing"));
}

TEST_F(LevelDbNodeTest, AnEarlierProgramRefusesOnlyDataThatItCannotRead) {
  const auto restart = [&](std::uint32_t version) {
    options_ = {};
    Register({.directory = "stock/", .version = version, .version_of = [](std::string_view key) {
                return key == "figs" ? 2U : 1U;
              }});
    return PNode::Start(Alone());
  };
  Order(*Must(restart(2)), "add pears 1");
  EXPECT_EQ(Ask(*Must(restart(1)), ""), "pears 1\n");
  Order(*Must(restart(2)), "add figs 1");
  EXPECT_THAT(restart(1).status().message(), HasSubstr("version 2, which needs a newer program"));
  EXPECT_EQ(Ask(*Must(restart(2)), "figs"), "figs 1\n");
}

std::uintmax_t BytesIn(const std::filesystem::path& directory) {
  std::uintmax_t sum = 0;
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    std::error_code vanished;
    if (const std::uintmax_t size = file.file_size(vanished); !vanished) sum += size;
  }
  return sum;
}

TEST_F(LevelDbNodeTest, TheKeysOfADestroyedGroupAreDeletedThoughTheNodeStopsAtOnce) {
  RegisterStock(options_);
  std::minstd_rand random(1);
  std::string item(100'000, '\0');
  for (char& letter : item) letter = static_cast<char>('a' + random() % 26);
  const std::filesystem::path files = directory_.path() / "one/leveldb-1";
  auto node = Must(PNode::Start(Alone("one")));
  Order(*node, "add pears 7");
  for (const bool restarts : {false, true}) {
    const GroupId group = Must(node->CreateGroup({.voters = {node->id()}}, {kLongWait}));
    Order(*node, "add " + item + " 1", group);
    Must(node->Checkpoint(group));
    ASSERT_GT(BytesIn(files), item.size() / 2);
    Must(node->DestroyGroup(group, {kLongWait}));
    if (restarts) {
      node.reset();
      node = Must(PNode::Start(Alone("one")));
    }
    EXPECT_TRUE(Eventually([&] { return BytesIn(files) < 20'000; }));
  }
  EXPECT_EQ(Ask(*node, ""), "pears 7\n");
}

TEST_F(LevelDbNodeTest, ALinkLeadsToItsFilesWhoseSpaceComesBackUnasked) {
  const std::filesystem::path real = directory_.path() / "real";
  std::filesystem::create_directory(real);
  std::filesystem::create_directory_symlink(real, directory_.path() / "link");
  Register({.directory = directory_.path() / "link"});
  const auto node = Must(PNode::Start(Alone()));
  const std::string item(1'500'000, 'x');
  Order(*node, "add " + item + " 1");
  EXPECT_GT(BytesIn(real), item.size());
  Order(*node, "expire " + item + " 0");
  EXPECT_TRUE(Eventually([&] { return BytesIn(real) < 10'000; }));
}

// Told that the files have been set aside, it blocks until there are new ones.
struct AwaitsNewFiles final : Logger {
  explicit AwaitsNewFiles(std::filesystem::path file) : current(std::move(file)) {}
  void Log(LogLevel /*level*/, std::string_view message) override {
    if (!message.starts_with("moved the damaged")) return;
    saw_them = Eventually([&] { return std::filesystem::exists(current); });
  }

  const std::filesystem::path current;
  std::atomic<bool> saw_them = false;
};

TEST_F(LevelDbNodeTest, ABlockedLoggerDoesNotHoldUpTheDatabase) {
  RegisterStock(options_);
  Order(*Must(PNode::Start(Alone())), "add pears 7");
  const auto logger =
      std::make_shared<AwaitsNewFiles>(directory_.path() / "data/leveldb-1/CURRENT");
  std::ofstream(logger->current) << "rubbish";
  options_.logger = logger;
  const auto node = Must(PNode::Start(Alone()));
  EXPECT_TRUE(Eventually([&] { return logger->saw_them.load(); }));
  EXPECT_EQ(Ask(*node, ""), "pears 7\n");
}

TEST_F(LevelDbNodeTest, TwoSmidsCannotShareADirectory) {
  for (const int smid : {1, 2}) Register({.directory = "both"}, Smid{smid});
  EXPECT_THAT(PNode::Start(Alone()).status().message(), HasSubstr("both/LOCK"));
}

TEST_F(LevelDbNodeTest, OneThatIsRegisteredInThePlainWaySaysSo) {
  options_.RegisterStateMachine(kStock, [](GroupId) { return std::make_unique<Stock>(); });
  const auto node = Must(PNode::Start(Alone()));
  EXPECT_THAT(node->Propose(kFirst, kStock, "add pears 1").status().message(),
              HasSubstr("not registered with RegisterLevelDbStateMachine"));
}

struct Recorder final : Extension {
  Recorder(std::string& lines, char letter) : log(lines), name(letter) {}
  Status OnStart(PNode& started) override {
    node = &started;
    log += {'+', name};
    return name == '!' ? Status(StatusCode::kIoError, "no") : Status::Ok();
  }
  void OnStop() override {
    log += {'-', name};
    if (node == nullptr || name == '=') return;  // That node is destroyed in a callback.
    EXPECT_EQ(node->WaitFor(kFirst, {}).status().code(), StatusCode::kStopped);
  }

  std::string& log;
  const char name;
  PNode* node = nullptr;
};

TEST_F(LevelDbNodeTest, ExtensionsStopOnceInReverseHoweverTheNodeEnds) {
  std::string log;
  const auto start = [&](std::string_view names) {
    log.clear();
    Options options = Alone();
    for (const char name : names) {
      options.extensions.emplace_back([&log, name](Options& changed) {
        if (name == '0') changed.node_id = {};
        return std::make_unique<Recorder>(log, name);
      });
    }
    return PNode::Start(std::move(options));
  };
  EXPECT_TRUE(Must(start("ab"))->Stop().ok());
  EXPECT_EQ(log, "+a+b-b-a");
  std::unique_ptr<PNode> doomed = Must(start("="));
  doomed->WaitForAsync(kFirst, {99, 0}, [&](const Result<Position>&) { doomed.reset(); });
  EXPECT_TRUE(doomed->Stop().ok());
  EXPECT_EQ(log, "+=-=");
  EXPECT_EQ(start("a!c").status().message(), "no");
  EXPECT_EQ(log, "+a+!-c-!-a");
  EXPECT_EQ(start("0").status().code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(log, "-0");
}

}  // namespace
}  // namespace synod::test
