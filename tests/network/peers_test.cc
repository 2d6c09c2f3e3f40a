// Peers that are added, moved and forgotten while the transport runs.
#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <thread>

#include "network/harness.h"
#include "network/peer_table.h"

namespace synod::test {
namespace {

struct PeersTest : testing::Test {
  // The options of a node that knows no other.
  TransportOptions Alone(NodeId self) const { return {self, "test", {{self, AddressOf(self)}}}; }
  std::string AddressOf(NodeId node) const { return Text("127.0.0.1:", cluster.PortOf(node)); }

  const Cluster cluster{3};
};

TEST_F(PeersTest, AnUnknownNodeIsHeardAndIsAnsweredOnceItHasAnAddress) {
  Node one(Alone(kOne));
  Node two(cluster.OptionsOf(kTwo));
  ASSERT_TRUE(two.SendOnceConnected(kOne, Lane::kControl, "let me in"));
  ASSERT_TRUE(one.AwaitFrame("let me in"));
  EXPECT_EQ(one.received()[0].from, kTwo);
  EXPECT_FALSE(one.Send(kTwo, Lane::kControl, "no address"));

  one.transport().SetAddress(kTwo, AddressOf(kTwo));
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kControl, "control"));
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "data"));
  EXPECT_TRUE(two.AwaitCount(2));
}

TEST_F(PeersTest, TheLastAddressBeforeStartCounts) {
  const Node two(Alone(kTwo));
  const auto one = NewTcpTransport(Alone(kOne)).value();
  one->SetAddress(kTwo, AddressOf(kThree));
  one->SetAddress(kTwo, AddressOf(kTwo));
  one->Start([](NodeId, Lane, const Bytes&) {});
  ASSERT_TRUE(Eventually([&] { return one->Send(kTwo, Lane::kData, {Bytes("found")}); }));
  EXPECT_TRUE(two.AwaitFrame("found"));
}

TEST_F(PeersTest, AMoveClosesTheOldConnectionAndForgettingClosesTheNew) {
  const RawSocket old_port = RawSocket::ListeningOn(cluster.PortOf(kTwo));
  const RawSocket new_port = RawSocket::ListeningOn(cluster.PortOf(kThree));
  Node one(Alone(kOne));
  one.transport().SetAddress(kTwo, AddressOf(kTwo));
  const RawSocket before = old_port.AcceptLane(cluster, kTwo, Lane::kData);
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "before"));
  EXPECT_EQ(before.ReadFrame(), "before");

  one.transport().SetAddress(kTwo, AddressOf(kThree));
  EXPECT_TRUE(before.AwaitClose());
  const RawSocket after = new_port.AcceptLane(cluster, kTwo, Lane::kData);
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "after"));
  EXPECT_EQ(after.ReadFrame(), "after");

  one.transport().SetAddress(kTwo, "");
  EXPECT_FALSE(one.Send(kTwo, Lane::kData, "forgotten"));
  EXPECT_TRUE(after.AwaitClose());
}

TEST_F(PeersTest, TheSameOrAMalformedAddressKeepsTheConnection) {
  const RawSocket port = RawSocket::ListeningOn(cluster.PortOf(kTwo));
  Node one(cluster.OptionsOf(kOne));
  const RawSocket two = port.AcceptLane(cluster, kTwo, Lane::kData);
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "first"));
  EXPECT_EQ(two.ReadFrame(), "first");
  for (const std::string& address : {AddressOf(kTwo), " " + AddressOf(kTwo), Text("127.0.0.1")}) {
    one.transport().SetAddress(kTwo, address);
    ASSERT_TRUE(one.Send(kTwo, Lane::kData, address));
    EXPECT_EQ(two.ReadFrame(), address);
  }
  EXPECT_TRUE(one.log().Await("ignored an address for node 2: the address \"127.0.0.1\""));
}

TEST_F(PeersTest, AddressesChangeWhileOtherThreadsSendAndStop) {
  const Node two(Alone(kTwo));
  Node one(Alone(kOne));
  std::atomic<int> taken = 0;
  const std::jthread sender([&](const std::stop_token& stop) {
    const Bytes frame(Pattern(100, 1));
    while (!stop.stop_requested()) {
      if (one.transport().Backlog(kTwo) == 0) {
        taken += one.transport().Send(kTwo, Lane::kData, {frame}) ? 1 : 0;
      }
      std::this_thread::yield();
    }
  });
  for (int round = 0; round < 20; ++round) {
    one.transport().SetAddress(kTwo, round % 2 == 0 ? "" : AddressOf(kOne));
    one.transport().SetAddress(kTwo, AddressOf(kTwo));
    ASSERT_TRUE(Eventually([&, earlier = taken.load()] { return taken > earlier + 1; }));
  }
  const std::jthread stopper([&] { one.transport().Stop(); });
  for (int i = 0; i < 100; ++i) one.transport().SetAddress(kTwo, i % 2 == 0 ? "" : AddressOf(kTwo));
  one.transport().Stop();
  EXPECT_FALSE(one.Send(kTwo, Lane::kData, "late"));
}

// The test's thread plays the network thread, so it knows which handlers are pending.
struct PeerTableTest : PeersTest {
  ~PeerTableTest() override { table.Stop(); }

  TcpTuning Tuning() {
    TcpTuning tuning;
    tuning.min_backoff = tuning.max_backoff = tuning.handshake_timeout = kForever;
    tuning.look_up = [released = release.get_future().share()](const std::string&) {
      released.wait_for(std::chrono::seconds(60));
      return IpList{"127.0.0.1"};
    };
    return tuning;
  }

  bool RunUntil(const std::function<bool()>& condition) {
    return Eventually([&] {
      context.io.restart();
      context.io.poll();
      return condition();
    });
  }

  bool ForgettingFrees(NodeId peer) {
    const std::weak_ptr<Dialer> dialer = table.Find(peer, Lane::kData);
    EXPECT_FALSE(dialer.expired());
    table.SetAddress(peer, "");
    return RunUntil([&] { return dialer.expired(); });
  }

  std::promise<void> release;
  const std::shared_ptr<RecordingLogger> log = std::make_shared<RecordingLogger>();
  NetworkContext context{Alone(kOne), Tuning(), Reporter(log, LogLevel::kDebug, "")};
  PeerTable table{context};
};

TEST_F(PeerTableTest, FreesAPeerThatIsNewOrWaitsOrResolvesOrHasABacklog) {
  table.SetAddress(kTwo, AddressOf(kTwo));
  EXPECT_TRUE(ForgettingFrees(kTwo));
  table.Start();

  table.SetAddress(kTwo, AddressOf(kTwo));
  ASSERT_TRUE(RunUntil([&] { return log->Count("cannot connect") == 2; }));
  EXPECT_TRUE(ForgettingFrees(kTwo));

  table.SetAddress(kTwo, Text("two.test:", cluster.PortOf(kTwo)));
  ASSERT_TRUE(RunUntil([] { return true; }));
  EXPECT_TRUE(ForgettingFrees(kTwo));
  release.set_value();

  const Node two(Alone(kTwo));
  table.SetAddress(kTwo, AddressOf(kTwo));
  ASSERT_TRUE(RunUntil([&] { return log->Count("connected to") == 2; }));
  const Bytes large(Pattern(8 << 20, 1));
  while (table.Backlog(kTwo) == 0) ASSERT_TRUE(table.Find(kTwo, Lane::kData)->Send({large}));
  EXPECT_TRUE(ForgettingFrees(kTwo));
}

TEST_F(PeerTableTest, KeepsNoAddressForItselfForNodeZeroOrAfterStop) {
  for (const NodeId id : {kOne, NodeId{0}}) {
    table.SetAddress(id, AddressOf(kTwo));
    EXPECT_EQ(table.Find(id, Lane::kData), nullptr);
  }
  table.Stop();
  table.SetAddress(kTwo, AddressOf(kTwo));
  EXPECT_EQ(table.Find(kTwo, Lane::kData), nullptr);
}

}  // namespace
}  // namespace synod::test
