// Sending and receiving between well-behaved nodes.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <atomic>
#include <future>
#include <thread>

#include "network/harness.h"

namespace synod::test {
namespace {

TEST(TransportTest, CarriesFramesBetweenAllPairsOnBothLanes) {
  const Cluster cluster(3);
  Node nodes[] = {Node(cluster.OptionsOf(kOne)), Node(cluster.OptionsOf(kTwo)),
                  Node(cluster.OptionsOf(kThree))};
  const auto label = [](NodeId from, int to, Lane lane) {
    return Text(from, ">", to, lane == Lane::kData ? "d" : "c");
  };
  for (int to = 1; to <= 3; ++to) {
    for (const int from : {to % 3 + 1, (to + 1) % 3 + 1}) {
      for (const Lane lane : {Lane::kControl, Lane::kData}) {
        ASSERT_TRUE(
            nodes[from - 1].SendOnceConnected(NodeId{to}, lane, label(NodeId{from}, to, lane)));
      }
    }
    ASSERT_TRUE(nodes[to - 1].AwaitCount(4));
    for (const Delivery& got : nodes[to - 1].received()) {
      EXPECT_EQ(got.frame.view(), label(got.from, to, got.lane));
    }
  }
}

class ConnectedTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(one_.SendOnceConnected(kTwo, Lane::kControl, "first"));
    ASSERT_TRUE(one_.SendOnceConnected(kTwo, Lane::kData, "second"));
    ASSERT_TRUE(two_.AwaitCount(2));
  }

  const Cluster cluster_{3};
  Node two_{cluster_.OptionsOf(kTwo)};
  Node one_{cluster_.OptionsOf(kOne)};
};

TEST_F(ConnectedTest, JoinsAnyNumberOfPieces) {
  std::vector<Bytes> pieces;
  std::string joined;
  for (int i = 0; i < 5000; ++i) joined += pieces.emplace_back(Pattern(i % 7, i)).view();
  ASSERT_TRUE(one_.transport().Send(kTwo, Lane::kData, pieces));
  ASSERT_TRUE(one_.transport().Send(kTwo, Lane::kData, {}));
  EXPECT_TRUE(two_.AwaitFrame(joined));
  EXPECT_TRUE(two_.AwaitFrame(""));
}

TEST_F(ConnectedTest, CarriesTheLargestFrameOfEachLaneAndNoLarger) {
  const Bytes bytes(Pattern(kMaxDataFrameBytes, 1));
  for (const auto& [lane, limit] : {std::pair(Lane::kControl, kMaxControlFrameBytes),
                                    std::pair(Lane::kData, kMaxDataFrameBytes)}) {
    const Bytes largest = bytes.Slice(bytes.view().substr(0, limit));
    EXPECT_FALSE(one_.transport().Send(kTwo, lane, {largest, Bytes("x")}));
    ASSERT_TRUE(one_.transport().Send(kTwo, lane, {largest}));
    EXPECT_TRUE(two_.AwaitFrame(largest.view()));
  }
}

TEST_F(ConnectedTest, FramesFromManyThreadsStayWholeAndInOrder) {
  constexpr int kThreads = 4;
  constexpr int kFrames = 200;
  const auto frame = [](int thread, int i) {
    return Text(thread, Pattern(i % 10 == 0 ? 300000 : i, i));
  };
  std::vector<std::jthread> senders(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    senders[thread] = std::jthread([&, thread] {
      for (int i = 0; i < kFrames; ++i) {
        EXPECT_TRUE(one_.Send(kTwo, Lane::kData, frame(thread, i)));
      }
    });
  }
  ASSERT_TRUE(two_.AwaitCount(2 + kThreads * kFrames));
  const std::vector<Delivery> received = two_.received();
  std::vector<int> next(kThreads);
  for (std::size_t i = 2; i < received.size(); ++i) {
    const int thread = received[i].frame.view()[0] - '0';
    ASSERT_TRUE(received[i].frame.view() == frame(thread, next.at(thread)++));
  }
}

TEST_F(ConnectedTest, DropsFramesForAbsentAndUnknownNodes) {
  for (const NodeId to : {kOne, kThree, NodeId{9}}) {
    EXPECT_FALSE(one_.Send(to, Lane::kData, "lost"));
    EXPECT_EQ(one_.transport().Backlog(to), 0);
  }
}

TEST_F(ConnectedTest, StopFreesThePortAndDropsLaterFramesWhileOthersSend) {
  const std::jthread sender([&] {
    EXPECT_TRUE(Eventually([&] { return !one_.Send(kTwo, Lane::kData, Pattern(100000, 1)); }));
  });
  ASSERT_TRUE(two_.AwaitCount(5));
  const std::jthread other_stopper([&] { one_.transport().Stop(); });
  one_.transport().Stop();
  EXPECT_FALSE(one_.Send(kTwo, Lane::kControl, "late"));
  EXPECT_NO_THROW(RawSocket::ListeningOn(cluster_.PortOf(kOne)));
}

TEST_F(ConnectedTest, EverySocketHasItsOptions) {
  ASSERT_TRUE(two_.SendOnceConnected(kOne, Lane::kControl, ""));
  ASSERT_TRUE(two_.SendOnceConnected(kOne, Lane::kData, ""));
  int ends = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    bool ours = false;
    for (const auto get_name : {getsockname, getpeername}) {
      sockaddr_in name{};
      socklen_t size = sizeof name;
      if (get_name(descriptor, reinterpret_cast<sockaddr*>(&name), &size) != 0) continue;
      const int port = name.sin_family == AF_INET ? ntohs(name.sin_port) : 0;
      ours |= port == cluster_.PortOf(kOne) || port == cluster_.PortOf(kTwo);
    }
    if (!ours) continue;
    ++ends;
    EXPECT_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
    for (const auto& [level, name] : {std::pair<int, int>(IPPROTO_TCP, TCP_NODELAY),
                                      {IPPROTO_TCP, TCP_USER_TIMEOUT},
                                      {SOL_SOCKET, SO_KEEPALIVE}}) {
      int value = 0;
      socklen_t size = sizeof value;
      getsockopt(descriptor, level, name, &value, &size);
      EXPECT_GT(value, 0) << "option " << name;
    }
  }
  EXPECT_EQ(ends, 2 + 4 * 2);  // Two ports, and both ends of four connections.
}

TEST(TransportTest, TheReceiverMaySend) {
  const Cluster cluster(2);
  Node one(cluster.OptionsOf(kOne));
  Node echo(cluster.OptionsOf(kTwo), {}, [](Node& self, const Delivery& got) {
    self.transport().Send(got.from, got.lane, {got.frame});
  });
  ASSERT_TRUE(echo.SendOnceConnected(kOne, Lane::kData, "ready"));
  const std::string large = Pattern(12 << 20, 1);
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, large));
  EXPECT_TRUE(one.AwaitFrame(large));
}

TEST(TransportTest, AFullQueueRefusesFramesAndLosesNoneThatItTook) {
  const Cluster cluster(2);
  const RawSocket port = RawSocket::ListeningOn(cluster.PortOf(kTwo));
  TransportOptions options = cluster.OptionsOf(kOne);
  options.max_queue_bytes = 1 << 20;
  Node one(options);
  const RawSocket slow = port.AcceptLane(cluster, kTwo, Lane::kData);

  constexpr std::size_t kSize = 100000;
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, Pattern(kSize, 0)));
  int taken = 1;
  while (one.Send(kTwo, Lane::kData, Pattern(kSize, taken))) {
    ASSERT_LT(++taken, 2000);
    ASSERT_LE(one.transport().Backlog(kTwo), options.max_queue_bytes + kSize + 4);
  }
  for (int i = 0; i < taken; ++i) ASSERT_TRUE(slow.ReadFrame() == Pattern(kSize, i));
  EXPECT_TRUE(Eventually([&] { return one.transport().Backlog(kTwo) == 0; }));
  EXPECT_TRUE(one.Send(kTwo, Lane::kData, "again"));
  EXPECT_EQ(slow.ReadFrame(), "again");
}

TEST(TransportTest, ControlFramesOvertakeWaitingData) {
  const Cluster cluster(2);
  std::promise<void> release;
  Node one(cluster.OptionsOf(kOne));
  Node two(cluster.OptionsOf(kTwo), {},
           [released = release.get_future().share()](Node&, const Delivery& got) {
             if (got.frame.view() == "hold") released.wait_for(std::chrono::seconds(30));
           });
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kControl, "ready"));
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "hold"));
  ASSERT_TRUE(two.AwaitFrame("hold"));

  constexpr int kFrames = 400;
  const Bytes data(Pattern(50000, 1));
  for (int i = 0; i < kFrames; ++i) ASSERT_TRUE(one.transport().Send(kTwo, Lane::kData, {data}));
  EXPECT_GT(one.transport().Backlog(kTwo), 0);
  ASSERT_TRUE(one.Send(kTwo, Lane::kControl, "urgent"));
  release.set_value();

  ASSERT_TRUE(two.AwaitCount(kFrames + 3));
  const std::vector<Delivery> received = two.received();
  std::size_t place = 0;
  while (received.at(place).frame.view() != "urgent") ++place;
  EXPECT_LT(place, 10);
}

TEST(TransportTest, StopWaitsForTheReceiverAndThenReleasesIt) {
  const Cluster cluster(2);
  const auto running = std::make_shared<std::atomic<bool>>();
  Node one(cluster.OptionsOf(kOne), {}, [running](Node&, const Delivery&) {
    *running = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // A slow receiver.
    *running = false;
  });
  const RawSocket peer = RawSocket::Greeted(cluster, kTwo, kOne, Lane::kData);
  peer.Write(Framed("slow"));
  ASSERT_TRUE(one.AwaitCount(1));
  one.transport().Stop();
  EXPECT_FALSE(*running);
  EXPECT_EQ(running.use_count(), 1);
  EXPECT_TRUE(peer.AwaitClose());
}

}  // namespace
}  // namespace synod::test
