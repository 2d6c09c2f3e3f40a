// Three servers on real Synod nodes, without their sockets.
#include "coordinator/replica.h"

#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <thread>

#include "coordinator/fixture.h"
#include "support/free_port.h"

namespace coordinator::test {
namespace {

class ReplicaTest : public ::testing::Test {
 protected:
  struct Quiet final : synod::Logger {
    void Log(synod::LogLevel, std::string_view) override {}
  };

  void SetUp() override {
    Config config{.timeouts = {milliseconds(600'000), milliseconds(600'000)}};
    for (const int port : synod::test::FreePorts(3)) {
      config.servers.push_back({.number = config.servers.size() + 1,
                                .peer = {"127.0.0.1", static_cast<std::uint16_t>(port)}});
    }
    for (const ServerLine& self : config.servers) {
      config.self = self;
      config.data_dir = directory_ + '/' + std::to_string(self.number);
      std::filesystem::create_directories(config.data_dir);
      synod::Options options;
      options.logger = std::make_shared<Quiet>();
      options.segment_bytes = std::size_t{1} << 20;
      const synod::Status started = replicas_.emplace_back(config, std::move(options)).Start();
      ASSERT_TRUE(started.ok()) << started.ToString();
    }
  }

  void TearDown() override {
    replicas_.clear();
    std::filesystem::remove_all(directory_);
  }

  // Sends `input`, and waits for output or for the connection's end.
  static Turn Converse(Replica& replica, ClientId client, std::string input = {}) {
    for (const auto deadline = Clock::now() + std::chrono::minutes(1); Clock::now() < deadline;) {
      replica.Tick();
      Turn turn = replica.service().Exchange(client, std::exchange(input, {}), /*can_send=*/true);
      if (turn.ended || !turn.output.empty()) return turn;
      std::this_thread::sleep_for(milliseconds(5));
    }
    return {};
  }

  // Tries again, as clients do, while the server hangs up.
  static ClientId Connect(Replica& replica) {
    for (const auto deadline = Clock::now() + std::chrono::minutes(1); Clock::now() < deadline;) {
      const ClientId client = replica.service().Open("127.0.0.1", [] {});
      if (!Converse(replica, client, Hello(0)).output.empty()) return client;
      replica.service().Close(client);
    }
    throw std::runtime_error("no server gave a session");
  }

  const std::string directory_ = ::testing::TempDir() + "synod-replica-" + std::to_string(getpid());
  std::deque<Replica> replicas_;
};

TEST_F(ReplicaTest, OneThatHasDivergedHangsUpAndServesAgainOnceRebuilt) {
  Replica& odd = replicas_[2];
  const ClientId client = Connect(odd);
  EXPECT_THAT(Converse(odd, client, Framed(Unframed(1, Create("/x", "kept")))).output,
              HasSubstr("/x"));
  const auto compare = [&] { return replicas_[0].node().CompareReplicas(kGroup).value(); };
  EXPECT_THAT(compare().diverged, IsEmpty());

  ASSERT_TRUE(odd.service().Execute(Encode(Attach{0, "0123456789abcdef", 600'000}), {}).ok());
  EXPECT_THAT(compare().diverged, ElementsAre(odd.node().id()));
  EXPECT_TRUE(Converse(odd, client).ended);
  const Turn refusal = Converse(odd, odd.service().Open("127.0.0.1", [] {}), Hello(0));
  EXPECT_TRUE(refusal.ended && refusal.output.empty());

  ASSERT_TRUE(odd.node().RebuildReplica(kGroup).ok());
  EXPECT_THAT(Converse(odd, Connect(odd), Framed(Unframed(1, GetData("/x")))).output,
              HasSubstr("kept"));
  EXPECT_EQ(compare().matching.size(), 3);
}

TEST_F(ReplicaTest, OneThatWasRemovedWritesNothingAndServesAgainOnceItIsBack) {
  Replica& leaver = replicas_[2];
  synod::PNode& stayer = replicas_[0].node();
  const synod::NodeId id = leaver.node().id();
  const ClientId client = Connect(leaver);
  EXPECT_THAT(Converse(leaver, client, Framed(Unframed(1, Create("/x", "kept")))).output,
              HasSubstr("/x"));

  ASSERT_TRUE(stayer.ChangeMembers(kGroup, synod::MemberChange::Remove(id)).ok());
  ASSERT_TRUE(stayer.DropLeftGroups(id).ok());
  const Turn refusal = Converse(leaver, client, Framed(Unframed(2, Create("/y", "refused"))));
  EXPECT_TRUE(refusal.ended && refusal.output.empty());

  ASSERT_TRUE(stayer.ChangeMembers(kGroup, synod::MemberChange::AddVoter(id)).ok());
  const ClientId later = Connect(leaver);
  EXPECT_THAT(Converse(leaver, later, Framed(Unframed(1, GetData("/x")))).output,
              HasSubstr("kept"));
  EXPECT_THAT(Converse(leaver, later, Framed(Unframed(2, GetData("/y")))).output,
              testing::AllOf(testing::Not(IsEmpty()), testing::Not(HasSubstr("refused"))));
}

}  // namespace
}  // namespace coordinator::test
