// Connections under a cluster key, beside plaintext and certificates, and the key's file.
#include <gmock/gmock.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "network/authority.h"
#include "network/cluster_key.h"
#include "network/harness.h"
#include "network/tls_peer.h"

namespace synod::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ClusterKeyTest : public testing::Test {
 protected:
  std::string PathOf(NodeId node) const { return authority_.directory() / Text("key", node); }

  // Writes the node's key file, unless `keys` is empty.
  TransportOptions Keyed(NodeId node, const std::string& keys, bool insecure = false) const {
    TransportOptions options = cluster_.OptionsOf(node);
    options.insecure_network = insecure;
    if (!keys.empty()) WriteText(options.cluster_key_file = PathOf(node), keys);
    return options;
  }

  Status Reload(Node& node, NodeId id, const std::string& keys) const {
    WriteText(PathOf(id), keys);
    return node.transport().ReloadTls();
  }

  // Whether frames cross both ways on both lanes. One that is sent as a connection ends is lost.
  bool Talk(Node& one, Node& two) {
    const std::string frame = Text("frame ", ++frames_);
    const auto crosses = [&frame](Node& from, NodeId to, const Node& receiver, Lane lane) {
      return Eventually([&] {
        from.Send(to, lane, frame);
        return std::ranges::any_of(receiver.received(), [&](const Delivery& any) {
          return any.lane == lane && any.frame.view() == frame;
        });
      });
    };
    return crosses(one, kTwo, two, Lane::kControl) && crosses(one, kTwo, two, Lane::kData) &&
           crosses(two, kOne, one, Lane::kControl) && crosses(two, kOne, one, Lane::kData);
  }

  static NetworkSecurity SecurityOf(Node& node) { return node.transport().Security().value(); }

  static void ExpectApart(Node& one, Node& two) {
    EXPECT_FALSE(one.Send(kTwo, Lane::kControl, "x") || two.Send(kOne, Lane::kControl, "x"));
    EXPECT_EQ(one.log().Count("connected to") + two.log().Count("connected to"), 0);
  }

  const std::string old_ = "000102030405060708090a0b0c0d0e0f\n";
  const std::string new_ = "dGhlIG90aGVyIGtleSBvZiB0aGlzIHRlc3Q/Pz8/Pz8=\n";
  const Cluster cluster_{2};
  const Authority authority_;
  int frames_ = 0;
};

TEST_F(ClusterKeyTest, NodesWithOneKeyTalk) {
  Node one(Keyed(kOne, old_));
  Node two(Keyed(kTwo, old_));
  EXPECT_TRUE(Talk(one, two));
  const std::string large = Pattern(3 << 20, 1);
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, large));
  EXPECT_TRUE(two.AwaitFrame(large));
  EXPECT_THAT(SecurityOf(one),
              testing::FieldsAre(false, ElementsAre("d65df89f"), false, IsEmpty()));
  EXPECT_EQ(one.log().Count(old_.substr(0, 12)), 0);
}

TEST_F(ClusterKeyTest, AnotherKeyIsShutOutEvenWherePlaintextIsNot) {
  for (const bool insecure : {false, true}) {
    Node one(Keyed(kOne, old_, insecure));
    Node two(Keyed(kTwo, new_, insecure));
    EXPECT_TRUE(one.log().Await("it did not take the cluster key d65df89f"));
    EXPECT_TRUE(one.log().Await("it proved none of this node's cluster keys"));
    ExpectApart(one, two);
  }
}

TEST_F(ClusterKeyTest, APeerWithoutTheKeyIsShutOut) {
  Node one(Keyed(kOne, old_));
  Node two(Keyed(kTwo, "", /*insecure=*/true));
  EXPECT_TRUE(one.log().Await("it has no TLS, which this node requires"));
  EXPECT_TRUE(two.log().Await("give each node the cluster key"));
  ExpectApart(one, two);
}

TEST_F(ClusterKeyTest, ACertificateIsNoKeyAtEitherEnd) {
  const RawSocket port = RawSocket::ListeningOn(cluster_.PortOf(kTwo));
  Node one(Keyed(kOne, old_));
  for (const Tls& files : {authority_.Issue(kTwo), Tls{}}) {
    TlsPeer dialer(RawSocket::ConnectedTo(cluster_.PortOf(kOne)), TlsSession::Role::kDialer, files);
    EXPECT_FALSE(dialer.Handshake().ok());
    EXPECT_FALSE(TlsPeer(port.Accept(), TlsSession::Role::kListener, files).Handshake().ok());
  }
  EXPECT_EQ(one.log().Count("connected to"), 0);
}

// Runs a handshake in memory, and returns the listener's first flight if both ends finish it.
std::optional<std::string> HandshakeOf(TlsSession& dialer, TlsSession& listener) {
  std::vector<std::string> flights(4);
  for (std::size_t i = 0; i < flights.size(); ++i) {
    TlsSession& speaker = i % 2 == 0 ? dialer : listener;
    TlsSession& hearer = i % 2 == 0 ? listener : dialer;
    static_cast<void>(speaker.Handshake());
    speaker.TakeOutput(flights[i]);
    hearer.Commit(flights[i].copy(hearer.Space().data(), hearer.Space().size()));
  }
  EXPECT_EQ(dialer.established(), listener.established());
  return dialer.established() ? std::optional(flights[1]) : std::nullopt;
}

std::optional<std::string> HandshakeOf(const TlsCredentials& dials, const TlsCredentials& listens) {
  return HandshakeOf(*TlsSession::New(dials, TlsSession::Role::kDialer).value(),
                     *TlsSession::New(listens, TlsSession::Role::kListener).value());
}

TEST_F(ClusterKeyTest, ADamagedRecordIsNotBlamedOnACertificate) {
  const TlsCredentials keyed = TlsCredentials::Load(Keyed(kOne, old_)).value();
  for (const bool to_listener : {true, false}) {
    auto speaker = TlsSession::New(keyed, TlsSession::Role::kDialer).value();
    auto hearer = TlsSession::New(keyed, TlsSession::Role::kListener).value();
    ASSERT_TRUE(HandshakeOf(*speaker, *hearer));
    if (!to_listener) std::swap(speaker, hearer);
    ASSERT_TRUE(speaker->Encrypt("frame").ok());
    std::string record;
    speaker->TakeOutput(record);
    record.back() ^= 1;
    hearer->Commit(record.copy(hearer->Space().data(), hearer->Space().size()));
    EXPECT_THAT(hearer->Decrypt(record).status().message(), testing::StartsWith("TLS failed: "));
  }
}

TEST_F(ClusterKeyTest, TheNameOfAKeyProvesNothing) {
  const TlsCredentials real = TlsCredentials::Load(Keyed(kOne, old_)).value();
  TlsCredentials forged = real;
  forged.keys[0].secret[0] ^= 1;
  EXPECT_TRUE(HandshakeOf(real, real));
  EXPECT_FALSE(HandshakeOf(forged, real));
  EXPECT_FALSE(HandshakeOf(real, forged));
}

TEST_F(ClusterKeyTest, EachConnectionMakesAKeyExchange) {
  const TlsCredentials keyed = TlsCredentials::Load(Keyed(kOne, old_)).value();
  const std::string hello = HandshakeOf(keyed, keyed).value();
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(hello.at(at)); };
  const auto word = [&](std::size_t at) { return std::size_t{byte(at)} * 256 + byte(at + 1); };
  std::vector<std::size_t> extensions;  // Of the ServerHello: RFC 8446, section 4.1.3.
  for (std::size_t at = 49 + byte(43); at < 5 + word(3); at += 4 + word(at + 2)) {
    extensions.push_back(word(at));
  }
  EXPECT_THAT(extensions, testing::IsSupersetOf({TLSEXT_TYPE_psk, TLSEXT_TYPE_key_share}));
}

TEST_F(ClusterKeyTest, AKeyIsIntroducedOneNodeAtATime) {
  Node one(Keyed(kOne, old_, /*insecure=*/true));
  {
    Node two(Keyed(kTwo, ""));
    EXPECT_TRUE(Talk(one, two));
    EXPECT_THAT(SecurityOf(one).plaintext_peers, ElementsAre(kTwo));
    EXPECT_TRUE(Reload(one, kOne, old_).ok());
    EXPECT_TRUE(Talk(one, two));
    EXPECT_THAT(SecurityOf(two), testing::FieldsAre(false, IsEmpty(), true, ElementsAre(kOne)));
  }
  for (const bool insecure : {true, false}) {
    Node two(Keyed(kTwo, old_, insecure));
    EXPECT_TRUE(Talk(one, two));
    EXPECT_TRUE(Eventually([&] { return SecurityOf(one).plaintext_peers.empty(); }));
    EXPECT_THAT(SecurityOf(two).plaintext_peers, IsEmpty());
    EXPECT_EQ(SecurityOf(two).accepts_plaintext, insecure);
  }
}

TEST_F(ClusterKeyTest, APlainHelloMayComeByteByByte) {
  const Node one(Keyed(kOne, old_, /*insecure=*/true));
  const RawSocket socket = RawSocket::ConnectedTo(cluster_.PortOf(kOne));
  for (const char byte : HelloFrame(cluster_.OptionsOf(kTwo), kOne, Lane::kData)) {
    socket.Write({&byte, 1});
    ASSERT_TRUE(Eventually([&] { return socket.HasDelivered(); }));
  }
  EXPECT_TRUE(JudgeAnswer(socket.ReadFrame()).ok());
  socket.Write(Framed("plain"));
  EXPECT_TRUE(one.AwaitFrame("plain"));
}

TEST_F(ClusterKeyTest, CertificatesAreIntroducedBesideAKey) {
  TransportOptions both = Keyed(kOne, old_);
  both.tls = authority_.Issue(kOne);
  Node one(both);
  TransportOptions certified = Keyed(kTwo, "");
  certified.tls = authority_.Issue(kTwo);
  for (const TransportOptions& options : {Keyed(kTwo, old_, /*insecure=*/true), certified}) {
    Node two(options);
    EXPECT_TRUE(Talk(one, two));
  }
  // The key excuses nobody who lacks it from showing the right certificate.
  TlsPeer other(RawSocket::ConnectedTo(cluster_.PortOf(kOne)), TlsSession::Role::kDialer,
                authority_.Issue(kThree));
  EXPECT_THAT(other.Greet(cluster_).message(), HasSubstr("is that of node 3"));
  TlsPeer bare(RawSocket::ConnectedTo(cluster_.PortOf(kOne)), TlsSession::Role::kDialer, {});
  EXPECT_FALSE(bare.Greet(cluster_).ok());
}

TEST_F(ClusterKeyTest, InsecureNetworkDoesNotWeakenCertificates) {
  TransportOptions certified = Keyed(kOne, "", /*insecure=*/true);
  certified.tls = authority_.Issue(kOne);
  Node one(certified);
  Node two(Keyed(kTwo, ""));
  EXPECT_TRUE(one.log().Await("it has no TLS, which this node requires"));
  EXPECT_TRUE(two.log().Await("requires TLS"));
  ExpectApart(one, two);
  EXPECT_THAT(SecurityOf(one), testing::FieldsAre(true, IsEmpty(), false, IsEmpty()));
}

TEST_F(ClusterKeyTest, AKeyIsRotatedOneNodeAtATime) {
  Node one(Keyed(kOne, old_));
  {
    Node two(Keyed(kTwo, old_));
    ASSERT_TRUE(Talk(one, two));
    ASSERT_TRUE(Reload(one, kOne, new_ + old_).ok());
    EXPECT_THAT(Reload(one, kOne, "short").message(), HasSubstr("has 5 characters"));
    EXPECT_THAT(SecurityOf(one).keys, ElementsAre(testing::_, "d65df89f"));
    EXPECT_TRUE(Talk(one, two));
    EXPECT_EQ(one.log().Count("lost the connection"), 0);
  }
  Node two(Keyed(kTwo, old_));  // It refuses the first key of node 1, which then offers the second.
  ASSERT_TRUE(Talk(one, two));
  ASSERT_TRUE(Reload(two, kTwo, new_ + old_).ok());
  ASSERT_TRUE(Reload(one, kOne, new_).ok());
  EXPECT_TRUE(Talk(one, two));
  ASSERT_TRUE(Reload(two, kTwo, new_).ok());
  EXPECT_TRUE(Talk(one, two));
}

TEST_F(ClusterKeyTest, TheConnectionsOfADroppedKeyEndWithTheReload) {
  Node one(Keyed(kOne, old_), {.log_interval = {}});
  Node two(Keyed(kTwo, old_));
  ASSERT_TRUE(Talk(one, two));
  ASSERT_TRUE(Reload(one, kOne, new_).ok());
  EXPECT_EQ(one.log().Count("the cluster key d65df89f has left the key file"), 4);
  EXPECT_FALSE(one.Send(kTwo, Lane::kData, "x"));
  EXPECT_TRUE(two.log().Await("it did not take the cluster key d65df89f"));
}

TEST_F(ClusterKeyTest, TheFileIsReadAsPeopleWriteIt) {
  const auto read = [&](const std::string& text) {
    WriteText(PathOf(kOne), text);
    return ReadClusterKeys(PathOf(kOne));
  };
  const std::string a = old_.substr(0, old_.size() - 1);
  const std::string b = new_.substr(0, new_.size() - 1);
  const std::vector<ClusterKey> clean = read(old_ + new_).value();
  const std::string mark = "\xEF\xBB\xBF";
  for (const std::string& text :
       {Text(a, "\n", b), Text(mark, a, "\r\n", mark, b, "\r\n\r\n"), Text(a, "\r", b, "\r"),
        Text("# caf\xC3\xA9\n\n \t", a, " \n", b, "\t\n", a, "\n")}) {
    const std::vector<ClusterKey> keys = read(text).value();
    ASSERT_EQ(keys.size(), 2);
    EXPECT_TRUE(keys[0].secret == clean[0].secret && keys[1].secret == clean[1].secret);
  }

  std::string many;
  for (int i = 0; i < 9; ++i) many += Text(i, old_);
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "holds no key"},
           {"# " + old_, "holds no key"},
           {new_ + old_.substr(1), "line 2 has 31 characters, and a key needs at least 32"},
           {Text(a, " ", b), "line 1 has several words"},
           {Text("\"", a, "\""), "has a quotation mark"},
           {a + "\xC2\xA0", "more than printable ASCII"},
           {std::string("\xFF\xFEx\0", 4) + a, "binary or UTF-16"},
           {authority_.pem(), "begins a PEM block"},
           {many, "more than 8 keys"},
           {std::string(2 << 20, 'x'), "the limit is"}}) {
    const Status refusal = read(text).status();
    EXPECT_THAT(refusal.message(), testing::AllOf(HasSubstr(cause), HasSubstr(PathOf(kOne))));
    EXPECT_THAT(refusal.message(), testing::Not(HasSubstr(a.substr(4, 12))));
  }
  EXPECT_THAT(ReadClusterKeys(PathOf(kTwo)).status().message(), HasSubstr("No such file"));
}

// Nodes of all releases must derive the same. The values are from Python's hashlib and hmac.
TEST_F(ClusterKeyTest, TheDerivationIsFixed) {
  const ClusterKey key = ReadClusterKeys(Keyed(kOne, old_).cluster_key_file).value().at(0);
  EXPECT_EQ(key.identity, "synod:key:d65df89f702eec58ca3c7bf2001c9ffc");
  EXPECT_EQ(key.secret.size(), 48);
  EXPECT_EQ(key.secret.substr(0, 8), std::string("\x94\x4b\x52\x61\xb8\xfe\xd6\x7d", 8));
}

}  // namespace
}  // namespace synod::test
