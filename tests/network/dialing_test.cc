// Finding peers, and finding them again.
#include <gmock/gmock.h>

#include <atomic>
#include <future>

#include "network/handshake.h"
#include "network/harness.h"
#include "support/no_new_threads.h"

namespace synod::test {
namespace {

using testing::HasSubstr;

Status Create(const TransportOptions& options, TcpTuning tuning = {}) {
  return NewTcpTransport(options, std::move(tuning)).status();
}

// Node 1's options, in which node 2 goes by a name.
TransportOptions WithNamedPeer(const Cluster& cluster) {
  TransportOptions options = cluster.OptionsOf(kOne);
  options.members[1].address = Text("two.test:", cluster.PortOf(kTwo));
  return options;
}

void ExpectTalkOver(const std::string& host) {
  const Cluster cluster(2, host);
  Node one(cluster.OptionsOf(kOne));
  const Node two(cluster.OptionsOf(kTwo));
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "hello"));
  EXPECT_TRUE(two.AwaitFrame("hello"));
}

TEST(DialingTest, WorksWithAHostName) { ExpectTalkOver(" LocalHost "); }

TEST(DialingTest, WorksWithIpv6) {
  if (Create(Cluster(1, "[::1]").OptionsOf(kOne)).code() == StatusCode::kAddressUnavailable) {
    GTEST_SKIP() << "this machine has no IPv6 loopback";
  }
  ExpectTalkOver("[::1]");
}

TEST(DialingTest, RefusesBadOptions) {
  const auto expect = [](const TransportOptions& options, const char* why) {
    const Status status = Create(options);
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
    EXPECT_THAT(status.message(), HasSubstr(why));
  };
  const Member one = Cluster(1).OptionsOf(kOne).members[0];
  expect({kOne, "test", {one, {kTwo, "127.0.0.1"}}}, "node 2: the address \"127.0.0.1\"");
  expect({kOne, "test", {one, one}}, "node 1 is in the member list twice");
  expect({kOne, "test", {one, {kTwo, " " + one.address}}}, "nodes 1 and 2 both have");
  expect({kTwo, "test", {one}}, "node 2 is not in its own member list");
  expect({kOne, std::string(2000, 'x'), {one}}, "cluster name has 2000 bytes");
}

TEST(DialingTest, ReportsAPortInUseEvenIfTheNameHasAnotherAddress) {
  const Cluster cluster(1, "one.test");
  const RawSocket squatter = RawSocket::ListeningOn(cluster.PortOf(kOne));
  TcpTuning tuning;
  tuning.look_up = [](const std::string&) { return IpList{"127.0.0.1", "127.0.0.2"}; };
  const Status status = Create(cluster.OptionsOf(kOne), tuning);
  EXPECT_EQ(status.code(), StatusCode::kAddressUnavailable);
  EXPECT_THAT(status.message(), HasSubstr(Text(cluster.PortOf(kOne), ": Address already in use")));
}

TEST(DialingTest, NoticesALossWithoutSendingAndReconnectsOnTheSamePort) {
  const Cluster cluster(2);
  TcpTuning tuning;
  tuning.log_interval = {};
  Node one(cluster.OptionsOf(kOne), tuning);
  for (int life = 1; life <= 3; ++life) {
    {
      const Node two(cluster.OptionsOf(kTwo));
      ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kControl, "control"));
      ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "data"));
      ASSERT_TRUE(two.AwaitCount(2));
    }
    ASSERT_TRUE(Eventually([&] { return one.log().Count("lost the connection") == 2 * life; }));
  }
}

TEST(DialingTest, APeerThatDiesTakesItsBacklogWithIt) {
  const Cluster cluster(2);
  const RawSocket port = RawSocket::ListeningOn(cluster.PortOf(kTwo));
  Node one(cluster.OptionsOf(kOne));
  {
    const RawSocket dying = port.AcceptLane(cluster, kTwo, Lane::kData);
    ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, Pattern(30 << 20, 1)));
    EXPECT_GT(one.transport().Backlog(kTwo), 0);
  }
  const RawSocket reborn = port.AcceptLane(cluster, kTwo, Lane::kData);
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "fresh"));
  EXPECT_EQ(reborn.ReadFrame(), "fresh");
}

TEST(DialingTest, APeersHelloEndsTheBackoff) {
  const Cluster cluster(2);
  TcpTuning tuning;
  tuning.min_backoff = tuning.max_backoff = kForever;
  Node one(cluster.OptionsOf(kOne), tuning);
  ASSERT_TRUE(Eventually([&] { return one.log().Count("cannot connect") == 2; }));
  const Node two(cluster.OptionsOf(kTwo));
  EXPECT_TRUE(one.SendOnceConnected(kTwo, Lane::kControl, "control"));
  EXPECT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "data"));
}

TEST(DialingTest, GivesUpOnASilentPeerAndDialsAgain) {
  const Cluster cluster(2);
  const RawSocket port = RawSocket::ListeningOn(cluster.PortOf(kTwo));
  TcpTuning tuning;
  tuning.handshake_timeout = std::chrono::milliseconds(20);
  Node one(cluster.OptionsOf(kOne), tuning);
  EXPECT_TRUE(one.log().Await("did not answer in time"));
  for (int i = 0; i < 4; ++i) EXPECT_NO_THROW(port.Accept());
  EXPECT_FALSE(one.Send(kTwo, Lane::kData, "unanswered"));
}

TEST(DialingTest, HangsUpOnAnythingButOneAnswer) {
  const Cluster cluster(2);
  const RawSocket port = RawSocket::ListeningOn(cluster.PortOf(kTwo));
  TcpTuning tuning;
  tuning.handshake_timeout = kForever;
  const Node one(cluster.OptionsOf(kOne), tuning);
  for (const std::string& reply :
       {std::string("HTTP/1.1 400 Bad Request\r\n"), AnswerFrame("") + "more",
        HelloFrame(cluster.OptionsOf(kOne), kTwo, Lane::kData)}) {
    const RawSocket socket = port.Accept();
    socket.ReadFrame();
    socket.Write(reply);
    EXPECT_TRUE(socket.AwaitClose());
  }
  EXPECT_TRUE(one.log().Await("is not a Synod node"));
}

TEST(DialingTest, LooksANameUpOnEveryDialAndTriesEveryResult) {
  const Cluster cluster(2);
  const auto published = std::make_shared<std::atomic<bool>>();
  TcpTuning tuning;
  tuning.look_up = [published](const std::string& host) -> Result<IpList> {
    if (!*published) return Error(StatusCode::kAddressUnavailable, "no such name as ", host);
    return IpList{"::1", "127.0.0.2", "127.0.0.1"};
  };
  const Node two(cluster.OptionsOf(kTwo));
  Node one(WithNamedPeer(cluster), tuning);
  ASSERT_TRUE(one.log().Await("no such name as two.test"));
  *published = true;
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "found"));
  EXPECT_TRUE(two.AwaitFrame("found"));
}

TEST(DialingTest, LooksNamesUpWhenTheSystemRefusesThreads) {
  const Cluster cluster(2);
  const Node two(cluster.OptionsOf(kTwo));
  Node one(Cluster(1).OptionsOf(kOne),
           {.look_up = [](const std::string&) { return IpList{"127.0.0.1"}; }});
  const NoNewThreads limit;
  one.transport().SetAddress(kTwo, Text("two.test:", cluster.PortOf(kTwo)));
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "found"));
  EXPECT_TRUE(two.AwaitFrame("found"));
}

TEST(DialingTest, AHungLookupHoldsUpNeitherOtherPeersNorStop) {
  const Cluster cluster(3);
  std::promise<void> release;
  const auto hung = std::make_shared<std::atomic<int>>();
  {
    TcpTuning tuning;
    tuning.look_up = [hung, released = release.get_future().share()](const std::string&) {
      ++*hung;
      released.wait_for(std::chrono::seconds(60));
      --*hung;
      return IpList{"127.0.0.1"};
    };
    Node one(WithNamedPeer(cluster), tuning);
    const Node three(cluster.OptionsOf(kThree));
    ASSERT_TRUE(Eventually([&] { return *hung == 2; }));
    EXPECT_TRUE(one.SendOnceConnected(kThree, Lane::kData, "meanwhile"));
  }
  EXPECT_EQ(*hung, 2);
  release.set_value();
  EXPECT_TRUE(Eventually([&] { return hung.use_count() == 1; }));
}

}  // namespace
}  // namespace synod::test
