// The parts of the listener, on the test's own thread.
#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "network/authority.h"
#include "network/connection_table.h"
#include "network/harness.h"
#include "network/listening_port.h"
#include "network/tls_acceptor.h"

namespace synod::test {
namespace {

struct InboundTest : ::testing::Test {
  ~InboundTest() override { table.CloseAll(); }

  static TcpTuning FewStrangers() {
    TcpTuning tuning;
    tuning.max_strangers = 2;
    tuning.handshake_timeout = kForever;
    return tuning;
  }

  // A stranger on a socket pair, whose other end is `callers.back()`.
  InboundPtr Stranger() {
    std::array<int, 2> pair{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | kSocketFlags, 0, pair.data()), 0);
    Socket accepted(context.io);
    EXPECT_FALSE(Adopt(accepted, Endpoint(), pair[0]));
    EXPECT_FALSE(Adopt(callers.emplace_back(context.io), Endpoint(), pair[1]));
    auto connection =
        std::make_shared<InboundConnection>(context.io, std::move(accepted), Endpoint());
    table.AddStranger(connection);
    return connection;
  }

  InboundPtr Peer(NodeId from, Lane lane) {
    InboundPtr connection = Stranger();
    table.Admit(connection, from, lane);
    table.MarkHeard(*connection);
    return connection;
  }

  // Starts the TLS handshake of a new stranger, at a node that has a cluster key.
  InboundPtr BeginTls() {
    const Authority scratch;
    TransportOptions keyed = context.options;
    keyed.cluster_key_file = scratch.directory() / "key";
    WriteText(keyed.cluster_key_file, "00112233445566778899aabbccddeeff0123456789abcdef\n");
    context.tls = TlsCredentials::Load(keyed).value();
    InboundPtr connection = Stranger();
    acceptor.Begin(connection);
    return connection;
  }

  const Cluster cluster{2};
  const std::shared_ptr<RecordingLogger> log = std::make_shared<RecordingLogger>();
  NetworkContext context{cluster.OptionsOf(kOne), FewStrangers(),
                         Reporter(log, LogLevel::kDebug, "")};
  ConnectionTable table{context};
  std::vector<Socket> callers;
  InboundPtr established;
  TlsAcceptor acceptor{context, table, [this](const InboundPtr& done) { established = done; },
                       [](const InboundPtr&) { ADD_FAILURE() << "plaintext was accepted"; }};
};

TEST_F(InboundTest, TheOldestStrangerMakesRoomAndAPeerIsNoStranger) {
  const InboundPtr peer = Peer(kTwo, Lane::kControl);
  const InboundPtr oldest = Stranger();
  const InboundPtr second = Stranger();
  Stranger();
  EXPECT_TRUE(peer->socket.is_open());
  EXPECT_FALSE(oldest->socket.is_open());
  EXPECT_TRUE(second->socket.is_open());
  EXPECT_EQ(log->Count("too many connections have not said hello"), 1);
}

TEST_F(InboundTest, AFullLaneLosesItsQuietestConnectionButTheDataLaneKeepsItsOldest) {
  for (const Lane lane : {Lane::kControl, Lane::kData}) {
    const InboundPtr oldest = Peer(kTwo, lane);
    const InboundPtr second = Peer(kTwo, lane);
    for (int count = 2; count <= ConnectionTable::kConnectionsPerLane; ++count) Peer(kTwo, lane);
    EXPECT_EQ(oldest->socket.is_open(), lane == Lane::kData);
    EXPECT_EQ(second->socket.is_open(), lane == Lane::kControl);
  }
}

TEST_F(InboundTest, APlaintextPeerIsReportedUntilItsConnectionCloses) {
  const InboundPtr peer = Peer(kTwo, Lane::kControl);
  EXPECT_EQ(context.security.Get().plaintext_peers.size(), 1);
  table.Close(*peer);
  table.Close(*peer);
  EXPECT_TRUE(context.security.Get().plaintext_peers.empty());
}

TEST_F(InboundTest, TheTlsAcceptorPassesOnAnEstablishedSession) {
  const InboundPtr connection = BeginTls();
  const auto caller = TlsSession::New(*context.tls, TlsSession::Role::kDialer).value();
  ASSERT_TRUE(caller->Handshake().ok());
  ASSERT_TRUE(FlushHandshake(callers.back(), *caller));
  while (callers.back().available() == 0 && connection->socket.is_open()) context.io.run_one();
  caller->Commit(
      callers.back().read_some(asio::buffer(caller->Space().data(), caller->Space().size())));
  ASSERT_TRUE(caller->Handshake().ok());
  EXPECT_FALSE(established);
  ASSERT_TRUE(FlushHandshake(callers.back(), *caller));
  while (!established && connection->socket.is_open()) context.io.run_one();
  EXPECT_EQ(established, connection);
  EXPECT_TRUE(connection->tls->established());
}

TEST_F(InboundTest, TheTlsAcceptorRefusesAPlainHello) {
  const InboundPtr connection = BeginTls();
  const std::string hello = HelloFrame(cluster.OptionsOf(kTwo), kOne, Lane::kControl);
  ASSERT_TRUE(WriteHandshake(callers.back(), nullptr, hello));
  while (connection->socket.is_open()) context.io.run_one();
  EXPECT_FALSE(established);
  EXPECT_EQ(log->Count("requires TLS, but was dialled without it"), 1);
}

TEST_F(InboundTest, ThePortHandsOverAConnectionAndHoldsItsAddressUntilClosed) {
  const Address address = ParseAddress(Text("127.0.0.1:", cluster.PortOf(kOne))).value();
  ListeningPort port(context);
  ASSERT_TRUE(port.Bind(address).ok());
  EXPECT_EQ(ListeningPort(context).Bind(address).code(), StatusCode::kAddressUnavailable);
  std::string caller;
  port.Start([&](Socket socket, const Endpoint& remote) {
    EXPECT_TRUE(socket.is_open());
    caller = remote.address().to_string();
  });
  const RawSocket dialled = RawSocket::ConnectedTo(cluster.PortOf(kOne));
  while (caller.empty()) context.io.run_one();
  EXPECT_EQ(caller, "127.0.0.1");
  port.Close();
  EXPECT_TRUE(ListeningPort(context).Bind(address).ok());
}

}  // namespace
}  // namespace synod::test
