// What the port does with callers that are misconfigured, confused or silent.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>
#include <deque>
#include <stdexcept>

#include "base/coding.h"
#include "network/handshake.h"
#include "network/harness.h"

// The linker routes accept4 through here. A real shortage would break UBSan, which needs a pipe.
static std::atomic<bool> out_of_descriptors = false;
// NOLINTBEGIN(readability-identifier-naming)
extern "C" decltype(accept4) __real_accept4;
extern "C" int __wrap_accept4(int port, sockaddr* remote, socklen_t* size, int flags) {
  if (!out_of_descriptors) return __real_accept4(port, remote, size, flags);
  errno = EMFILE;
  return -1;
}
// NOLINTEND(readability-identifier-naming)

namespace synod::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

// Node 2's hello to node 1 of the cluster "test", byte by byte.
std::string WrittenHello(char version, char lane) {
  return Framed("\x0dSYNH\x10"s + version + "\x1a\x04test\x20\x02\x28\x01\x30" + lane);
}

TcpTuning Patient() {
  TcpTuning tuning;
  tuning.handshake_timeout = kForever;
  return tuning;
}

TEST(ListeningTest, VersionOneKeepsItsBytes) {
  const Cluster cluster(2);
  EXPECT_EQ(HelloFrame(cluster.OptionsOf(kTwo), kOne, Lane::kData), WrittenHello(1, 1));
  const Node one(cluster.OptionsOf(kOne));
  const RawSocket peer = RawSocket::ConnectedTo(cluster.PortOf(kOne));
  peer.Write(WrittenHello(1, 1));
  EXPECT_EQ(peer.ReadFrame(), "\x0dSYNA\x10\x01");
  peer.Write("\x02\0\0\0hi"s);
  EXPECT_TRUE(one.AwaitFrame("hi"));
}

TEST(ListeningTest, AnswersEachRefusalWithItsReasonAndLogsOnlyTheFirst) {
  const Cluster cluster(2);
  const Node one(cluster.OptionsOf(kOne), Patient());
  for (const auto& [hello, why] : std::vector<std::pair<std::string, std::string>>{
           {WrittenHello(2, 1), "speaks protocol version 2"},
           {WrittenHello(1, 7), "knows no lane 7"},
           {HelloFrame({kTwo, "other", {}}, kOne, Lane::kData), "in the cluster \"other\""},
           {HelloFrame({kTwo, "test", {}}, kThree, Lane::kData), "dialled node 3, but reached"},
           {HelloFrame({NodeId{0}, "test", {}}, kOne, Lane::kData), "the id 0"},
           {HelloFrame({kOne, "test", {}}, kOne, Lane::kData), "two nodes have the id 1"}}) {
    const RawSocket caller = RawSocket::ConnectedTo(cluster.PortOf(kOne));
    caller.Write(hello + Framed("smuggled"));
    EXPECT_THAT(JudgeAnswer(caller.ReadFrame()).message(), HasSubstr(why));
    EXPECT_TRUE(caller.AwaitClose());
  }
  EXPECT_TRUE(one.received().empty());
  EXPECT_EQ(one.log().Count("refused a connection"), 1);
}

TEST(ListeningTest, HearsUpToTheLimitOfNodesThatItDoesNotKnow) {
  const Cluster cluster(1);
  const Node one(cluster.OptionsOf(kOne), Patient());
  const auto greet = [&](std::size_t id, Lane lane) {
    return RawSocket::Greeted(cluster, NodeId{id}, kOne, lane);
  };
  const RawSocket second_lane = greet(100, Lane::kControl);
  std::vector<RawSocket> callers;
  callers.reserve(kMaxNodes);
  for (std::size_t i = 0; i < kMaxNodes; ++i) callers.push_back(greet(100 + i, Lane::kData));
  EXPECT_THAT([&] { greet(2, Lane::kData); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("no room for node 2: 256")));

  greet(101, Lane::kControl).Write(Framed("other lane"));
  ASSERT_TRUE(one.AwaitFrame("other lane"));
  EXPECT_EQ(one.received()[0].from, NodeId{101});
  const RawSocket redialled = greet(102, Lane::kData);

  callers.back().Write(RawBytes(~std::uint32_t{0}));  // Has the listener drop this node.
  ASSERT_TRUE(callers.back().AwaitClose());
  greet(2, Lane::kData).Write(Framed("room again"));
  EXPECT_TRUE(one.AwaitFrame("room again"));
}

TEST(ListeningTest, BothSidesLogARefusal) {
  const Cluster cluster(2);
  TransportOptions foreign = cluster.OptionsOf(kTwo);
  foreign.cluster_name = "other";
  const Node one(cluster.OptionsOf(kOne));
  Node two(foreign);
  const std::string why = R"(node 2 is in the cluster "other", but node 1 is in "test")";
  EXPECT_TRUE(one.log().Await(why));
  EXPECT_TRUE(two.log().Await(why));
  EXPECT_FALSE(two.Send(kOne, Lane::kData, "refused"));
}

TEST(ListeningTest, StrayBytesDropOnlyTheirConnection) {
  const Cluster cluster(2);
  const Node one(cluster.OptionsOf(kOne), Patient());
  const RawSocket peer = RawSocket::Greeted(cluster, kTwo, kOne, Lane::kData);
  for (const std::string& stray : {"GET / HTTP/1.1\r\n\r\n"s, "*1\r\n$4\r\nPING\r\n"s, Framed(""),
                                   Framed(Pattern(100, 1)), "\x01\x10\0\0"s, AnswerFrame("")}) {
    const RawSocket caller = RawSocket::ConnectedTo(cluster.PortOf(kOne));
    caller.Write(stray);
    EXPECT_TRUE(caller.AwaitClose());
  }
  peer.Write(Framed("unharmed"));
  EXPECT_TRUE(one.AwaitFrame("unharmed"));
  EXPECT_EQ(one.received().size(), 1);
  EXPECT_EQ(one.log().Count("not a Synod hello"), 1);
}

TEST(ListeningTest, AnOversizedLengthDropsOnlyItsConnection) {
  const Cluster cluster(3);
  const Node one(cluster.OptionsOf(kOne));
  const RawSocket bystander = RawSocket::Greeted(cluster, kThree, kOne, Lane::kData);
  for (const auto& [lane, limit] : {std::pair(Lane::kControl, kMaxControlFrameBytes),
                                    std::pair(Lane::kData, kMaxDataFrameBytes)}) {
    const RawSocket peer = RawSocket::Greeted(cluster, kTwo, kOne, lane);
    peer.Write(RawBytes(static_cast<std::uint32_t>(limit + 1)));
    EXPECT_TRUE(peer.AwaitClose());
  }
  EXPECT_TRUE(one.log().Await("from node 2: it announced a frame of 1048577 bytes"));
  bystander.Write(Framed("unharmed"));
  EXPECT_TRUE(one.AwaitFrame("unharmed"));
}

TEST(ListeningTest, ANewerConnectionIsNotHeldUpByTheHalfFrameOfAnOlder) {
  const Cluster cluster(2);
  const Node one(cluster.OptionsOf(kOne));
  const RawSocket control = RawSocket::Greeted(cluster, kTwo, kOne, Lane::kControl);
  const RawSocket older = RawSocket::Greeted(cluster, kTwo, kOne, Lane::kData);
  older.Write(Framed("cut short").substr(0, 7));
  const RawSocket newer = RawSocket::Greeted(cluster, kTwo, kOne, Lane::kData);
  newer.Write(Framed("newer"));
  control.Write(Framed("other lane"));
  EXPECT_TRUE(one.AwaitFrame("newer"));
  EXPECT_TRUE(one.AwaitFrame("other lane"));
  EXPECT_EQ(one.received().size(), 2);
}

TEST(ListeningTest, TwinsOfANodeDoNotEvictItsConnections) {
  const Cluster cluster(2);
  const Node one(cluster.OptionsOf(kOne));
  for (const Lane lane : {Lane::kControl, Lane::kData}) {
    std::deque<RawSocket> twins;
    for (int i = 0; i < 3; ++i) twins.push_back(RawSocket::Greeted(cluster, kTwo, kOne, lane));
    for (; !twins.empty(); twins.pop_back()) {  // One that leaves takes no other with it.
      for (const RawSocket& twin : twins) {
        const std::string text = Text("frame ", one.received().size());
        twin.Write(Framed(text));
        ASSERT_TRUE(one.AwaitFrame(text));
      }
    }
  }
}

TEST(ListeningTest, TheControlConnectionThatWasSilentLongestMakesRoom) {
  const Cluster cluster(2);
  const Node one(cluster.OptionsOf(kOne));
  const auto greet = [&] { return RawSocket::Greeted(cluster, kTwo, kOne, Lane::kControl); };
  std::deque<RawSocket> dead;
  dead.push_back(greet());
  const RawSocket live = greet();
  for (int i = 0; i < 8; ++i) {
    dead.push_back(greet());
    live.Write(Framed(Text("heartbeat ", i)));
    ASSERT_TRUE(one.AwaitFrame(Text("heartbeat ", i)));
  }
  for (; dead.size() > 3; dead.pop_front()) ASSERT_TRUE(dead.front().AwaitClose());
}

TEST(ListeningTest, AnIdleDataConnectionOutlastsThoseThatComeLater) {
  const Cluster cluster(2);
  const Node one(cluster.OptionsOf(kOne));
  const auto greet = [&] { return RawSocket::Greeted(cluster, kTwo, kOne, Lane::kData); };
  const RawSocket idle = greet();
  std::deque<RawSocket> dead;
  for (int i = 0; i < 8; ++i) dead.push_back(greet());
  for (; dead.size() > 3; dead.pop_front()) ASSERT_TRUE(dead.front().AwaitClose());
  idle.Write(Framed("idle"));
  dead.back().Write(Framed("latest"));
  EXPECT_TRUE(one.AwaitFrame("idle"));
  EXPECT_TRUE(one.AwaitFrame("latest"));
}

TEST(ListeningTest, OnlyConnectionsWithoutAHelloTimeOut) {
  const Cluster cluster(2);
  TcpTuning tuning;
  tuning.handshake_timeout = std::chrono::seconds(1);
  const Node one(cluster.OptionsOf(kOne), tuning);
  const RawSocket peer = RawSocket::Greeted(cluster, kTwo, kOne, Lane::kData);
  const RawSocket silent = RawSocket::ConnectedTo(cluster.PortOf(kOne));
  const RawSocket halting = RawSocket::ConnectedTo(cluster.PortOf(kOne));
  halting.Write(WrittenHello(1, 0).substr(0, 8));
  EXPECT_TRUE(silent.AwaitClose());
  EXPECT_TRUE(halting.AwaitClose());
  peer.Write(Framed("still here"));
  EXPECT_TRUE(one.AwaitFrame("still here"));
}

TEST(ListeningTest, SilentConnectionsAreCappedAndLockNoPeerOut) {
  const Cluster cluster(2);
  TcpTuning tuning = Patient();
  tuning.max_strangers = 3;
  const Node one(cluster.OptionsOf(kOne), tuning);
  const std::vector<RawSocket> silent(8);
  for (const RawSocket& socket : silent) socket.Connect(cluster.PortOf(kOne));
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(silent[i].AwaitClose());
  RawSocket::Greeted(cluster, kTwo, kOne, Lane::kData).Write(Framed("got in"));
  EXPECT_TRUE(one.AwaitFrame("got in"));
}

TEST(ListeningTest, PausesWhileDescriptorsRunOutAndThenRecovers) {
  const Cluster cluster(2);
  TcpTuning tuning = Patient();
  tuning.log_interval = {};
  const Node one(cluster.OptionsOf(kOne), tuning);
  const auto began = std::chrono::steady_clock::now();
  out_of_descriptors = true;
  const RawSocket peer = RawSocket::ConnectedTo(cluster.PortOf(kOne));
  EXPECT_TRUE(Eventually([&] { return one.log().Count("cannot accept") >= 3; }));
  out_of_descriptors = false;
  peer.Write(WrittenHello(1, 1));
  EXPECT_TRUE(JudgeAnswer(peer.ReadFrame()).ok());
  const auto pauses = (std::chrono::steady_clock::now() - began) / std::chrono::milliseconds(50);
  EXPECT_LE(one.log().Count("cannot accept"), pauses + 1);
}

}  // namespace
}  // namespace synod::test
