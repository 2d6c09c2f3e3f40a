// Whom a node with TLS talks to, and what it tells the others.
#include <gmock/gmock.h>

#include <future>

#include "network/authority.h"
#include "network/harness.h"
#include "network/tls_peer.h"

namespace synod::test {
namespace {

using namespace std::chrono_literals;
using Role = TlsSession::Role;

// What a node logs of a peer that has `files`, and what that peer learns.
struct Refusal {
  Tls files;
  std::string logged, told;
};

class TlsTest : public testing::Test {
 protected:
  TransportOptions With(NodeId node, const Tls& files) const {
    TransportOptions options = cluster_.OptionsOf(node);
    options.tls = files;
    return options;
  }
  TransportOptions Secure(NodeId node) const { return With(node, authority_.Issue(node)); }

  static TcpTuning Talkative() { return {.handshake_timeout = kForever, .log_interval = 0ms}; }

  TlsPeer DialOne(const Tls& files, int max_version = TLS1_3_VERSION) const {
    return {RawSocket::ConnectedTo(cluster_.PortOf(kOne)), Role::kDialer, files, max_version};
  }

  static bool Reaches(Node& from, NodeId id, const Node& to, const std::string& text) {
    const auto is_it = [&](const Delivery& any) { return any.frame.view() == text; };
    return Eventually([&] {
      from.Send(id, Lane::kData, text);
      return std::ranges::any_of(to.received(), is_it);
    });
  }

  const Cluster cluster_{3};
  const Authority authority_;
  const Authority other_{"other"};
};

TEST_F(TlsTest, FramesStayWholeAndInOrderThroughStallsAndNewKeys) {
  std::promise<void> resume;
  Node two(Secure(kTwo), {},
           [resumed = resume.get_future().share()](Node&, const Delivery&) { resumed.wait(); });
  Node one(Secure(kOne), {.tls_batches_per_key = 3});
  std::vector<std::string> sent{"first"};
  for (std::uint32_t i = 0; i < 2000; ++i) {
    sent.push_back(Pattern(i % 200 == 0 ? (2 << 20) + i : i, i));
  }
  EXPECT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, sent[0]));
  for (std::size_t i = 1; i < sent.size(); ++i) EXPECT_TRUE(one.Send(kTwo, Lane::kData, sent[i]));
  EXPECT_GT(one.transport().Backlog(kTwo), 0);
  resume.set_value();
  ASSERT_TRUE(two.AwaitCount(sent.size()));
  EXPECT_TRUE(std::ranges::equal(two.received(), sent, {},
                                 [](const Delivery& any) { return any.frame.view(); }));
}

TEST_F(TlsTest, AnIntermediateAuthorityIsShownOrTrustedByItself) {
  const Authority intermediate("intermediate", &authority_);
  const Tls chained = intermediate.Issue(kOne);
  WriteText(chained.certificate_file, ReadText(chained.certificate_file) + intermediate.pem());
  WriteText(chained.ca_file, authority_.pem());
  Node one(With(kOne, chained));
  const Node two(Secure(kTwo));
  const Tls rootless = intermediate.Issue(kThree);
  WriteText(rootless.certificate_file, ReadText(rootless.certificate_file) + intermediate.pem());
  const Node three(With(kThree, rootless));
  EXPECT_TRUE(Reaches(one, kTwo, two, "trusts the root"));
  EXPECT_TRUE(Reaches(one, kThree, three, "trusts the intermediate"));
}

// These certificates have no key identifiers, so only the signature tells the authorities apart.
TEST_F(TlsTest, TwoAuthoritiesMayHaveOneName) {
  const Authority namesake;
  const Tls old_files = authority_.Issue(kOne);
  const Tls new_files = namesake.Issue(kTwo);
  for (const Tls& files : {old_files, new_files}) {
    WriteText(files.ca_file, authority_.pem() + namesake.pem());
  }
  Node one(With(kOne, old_files));
  EXPECT_TRUE(Reaches(one, kTwo, Node(With(kTwo, new_files)), "across the change"));
  EXPECT_FALSE(DialOne(Authority().Issue(kTwo)).Greet(cluster_).ok());
}

TEST_F(TlsTest, AForeignAuthorityIsCalledSoWhenItIsShownToo) {
  const Node one(Secure(kOne));
  const Tls files = other_.Issue(kTwo);
  WriteText(files.certificate_file, ReadText(files.certificate_file) + other_.pem());
  EXPECT_THAT(DialOne(files).Greet(cluster_).message(), testing::HasSubstr("unknown CA"));
  EXPECT_TRUE(one.log().Await("no authority in the CA file signed it"));
}

TEST_F(TlsTest, ACallerWithAnUnfitCertificateIsRefusedAndToldWhy) {
  const Node one(Secure(kOne), Talkative());
  const std::string impostor = "the certificate shown for node 2 is that of node 3";
  for (const auto& [files, logged, told] : std::vector<Refusal>{
           {other_.Issue(kTwo), "no authority in the CA file signed it", "alert \"unknown CA\""},
           {authority_.Issue(kTwo, {.until = -1h}), "has expired", "alert \"certificate expired\""},
           {authority_.Issue(kThree), impostor, impostor},
           {authority_.Issue(kTwo, {.names = "DNS:two"}), "names no node", "names no node"},
           {{}, "it showed no certificate", "alert \"certificate required\""}}) {
    EXPECT_THAT(DialOne(files).Greet(cluster_).message(), testing::HasSubstr(told));
    EXPECT_TRUE(one.log().Await(logged)) << logged;
  }
  EXPECT_FALSE(DialOne(authority_.Issue(kTwo), TLS1_2_VERSION).Handshake().ok());
  EXPECT_TRUE(one.log().Await("it does not speak TLS 1.3"));
  EXPECT_TRUE(DialOne(authority_.Issue(kTwo)).Greet(cluster_).ok());
}

TEST_F(TlsTest, AListenerWithAnUnfitCertificateIsToldWhyAndSentNoFrame) {
  for (const auto& [files, logged, told] : std::vector<Refusal>{
           {other_.Issue(kTwo), "no authority in the CA file signed it", "alert \"unknown CA\""},
           {authority_.Issue(kTwo, {.until = -1h}), "has expired", "alert \"certificate expired\""},
           {authority_.Issue(kThree), "the certificate shown for node 2 is that of node 3", ""},
           {authority_.Issue(kTwo, {.names = "DNS:two"}), "names no node", ""},
           {{}, "it has no certificate", "TLS 1.3"}}) {
    const RawSocket port = RawSocket::ListeningOn(cluster_.PortOf(kTwo));
    Node one(Secure(kOne), Talkative());
    TlsPeer two(port.Accept(), Role::kListener, files);
    const Status handshake = two.Handshake();
    EXPECT_EQ(handshake.ok(), told.empty());
    EXPECT_THAT(handshake.message(), testing::HasSubstr(told));
    if (handshake.ok()) two.Welcome();
    EXPECT_TRUE(one.log().Await(logged)) << logged;
    EXPECT_EQ(one.log().Count("connected to"), 0);
    for (const Lane lane : {Lane::kControl, Lane::kData}) EXPECT_FALSE(one.Send(kTwo, lane, "no"));
  }
}

TEST_F(TlsTest, ANodeAtAnothersAddressAndItsCallerBothSayWhy) {
  TransportOptions misplaced = Secure(kThree);
  misplaced.listen_address = misplaced.members[1].address;
  misplaced.members = {misplaced.members[2]};
  const Node three(misplaced);
  Node one(Secure(kOne));
  EXPECT_TRUE(one.log().Await("the certificate shown for node 2 is that of node 3"));
  EXPECT_TRUE(three.log().Await("node 1 dialled node 2, but reached node 3"));
  EXPECT_FALSE(one.Send(kTwo, Lane::kData, "no"));
}

TEST_F(TlsTest, NodesOfTwoAuthoritiesBothSayWhyAndDoNotFloodTheLog) {
  const Node one(Secure(kOne), {.log_interval = kForever});
  const Node two(With(kTwo, other_.Issue(kTwo)), Talkative());
  EXPECT_TRUE(Eventually([&] { return two.log().Count("no authority in the CA file") >= 6; }));
  EXPECT_TRUE(two.log().Await("alert \"unknown CA\""));
  EXPECT_TRUE(one.log().Await("alert \"unknown CA\""));
  EXPECT_EQ(one.log().Count("alert \"unknown CA\""), 1);
}

TEST_F(TlsTest, ANodeWithTlsAndOneWithoutBothSayWhy) {
  Node one(Secure(kOne));
  Node two(cluster_.OptionsOf(kTwo));
  EXPECT_TRUE(one.log().Await("node 1 requires TLS, but was dialled without it"));
  EXPECT_TRUE(two.log().Await("node 1 requires TLS, but was dialled without it"));
  EXPECT_TRUE(one.log().Await("it has no TLS, which this node requires"));
  EXPECT_TRUE(two.log().Await("node 2 has no TLS, but was dialled with it"));
  EXPECT_FALSE(one.Send(kTwo, Lane::kData, "no"));
  EXPECT_FALSE(two.Send(kOne, Lane::kData, "no"));
}

TEST_F(TlsTest, AChangedByteEndsTheConnection) {
  const Node one(Secure(kOne));
  TlsPeer two = DialOne(authority_.Issue(kTwo));
  ASSERT_TRUE(two.Greet(cluster_).ok());
  two.socket().Write(two.Seal(Framed("intact")));
  std::string record = two.Seal(Framed("changed"));
  record[10] ^= 1;
  two.socket().Write(record);
  EXPECT_TRUE(two.socket().AwaitClose());
  EXPECT_TRUE(one.log().Await("from node 2: TLS failed"));
  EXPECT_EQ(one.received().size(), 1);
}

TEST_F(TlsTest, AHandshakeThatStopsHalfwayTimesOutOnEitherSide) {
  const RawSocket silent = RawSocket::ListeningOn(cluster_.PortOf(kTwo));
  const Node one(Secure(kOne), {.handshake_timeout = 200ms, .log_interval = 0ms});
  const RawSocket caller = RawSocket::ConnectedTo(cluster_.PortOf(kOne));
  caller.Write("\x16\x03\x01");
  EXPECT_TRUE(caller.AwaitClose());
  EXPECT_TRUE(one.log().Await("did not say hello in time"));
  EXPECT_TRUE(one.log().Await("did not answer in time"));
}

TEST_F(TlsTest, AFrameOvertakesHandshakesThatCameBeforeIt) {
  std::vector<TlsPeer> callers;
  std::promise<void> resume;
  std::promise<std::ptrdiff_t> answered;
  const Node one(Secure(kOne), Talkative(), [&](Node&, const Delivery& got) {
    if (got.frame.view() == "pause") return resume.get_future().wait();
    answered.set_value(
        std::ranges::count_if(callers, [](const TlsPeer& any) { return any.socket().HasInput(); }));
  });
  callers.reserve(40);
  while (callers.size() < 40) callers.push_back(DialOne({}));
  TlsPeer two = DialOne(authority_.Issue(kTwo));
  ASSERT_TRUE(two.Greet(cluster_).ok());
  two.socket().Write(two.Seal(Framed("pause")));
  EXPECT_TRUE(one.AwaitFrame("pause"));
  for (TlsPeer& caller : callers) EXPECT_TRUE(caller.Step().ok());
  two.socket().Write(two.Seal(Framed("heartbeat")));
  // A write may return while the kernel still holds its bytes back.
  EXPECT_TRUE(Eventually([&] { return two.socket().HasDelivered(); }));
  resume.set_value();
  EXPECT_LT(answered.get_future().get(), 20);
  EXPECT_TRUE(Eventually([&] { return callers.back().socket().HasInput(); }));
}

TEST_F(TlsTest, AReloadEndsOnlyTheConnectionsOfPeersThatAreNoLongerTrusted) {
  const auto trusting_both = [&](const Tls& files) {
    WriteText(files.ca_file, authority_.pem() + other_.pem());
    return files;
  };
  const Tls files = trusting_both(authority_.Issue(kOne));
  Node one(With(kOne, files), Talkative());
  Node two(With(kTwo, trusting_both(authority_.Issue(kTwo))), Talkative());
  Node three(With(kThree, trusting_both(other_.Issue(kThree))), Talkative());
  for (const Node* node : {&one, &two, &three}) {
    ASSERT_TRUE(Eventually([&] { return node->log().Count("connected to") == 4; }));
  }
  TlsPeer halfway = DialOne(other_.Issue(kTwo));
  ASSERT_TRUE(halfway.Handshake().ok());

  WriteText(files.ca_file, authority_.pem());
  ASSERT_TRUE(one.transport().ReloadTls().ok());
  EXPECT_EQ(one.log().Count("it is no longer trusted"), 4);
  EXPECT_FALSE(one.Send(kThree, Lane::kData, "no"));
  EXPECT_TRUE(halfway.socket().AwaitClose());
  EXPECT_TRUE(three.log().Await("alert \"unknown CA\""));
  EXPECT_TRUE(Reaches(one, kTwo, two, "out"));
  EXPECT_TRUE(Reaches(two, kOne, one, "in"));
  EXPECT_EQ(one.log().Count("lost the connection to node 2"), 0);
  EXPECT_EQ(two.log().Count("lost the connection"), 0);
}

TEST_F(TlsTest, AReloadJudgesAllThatAPeerShowed) {
  const Authority upper("upper", &authority_);
  const Authority lower("lower", &upper);
  const auto chained = [&](NodeId node) {
    Tls files = lower.Issue(node);
    WriteText(files.certificate_file, ReadText(files.certificate_file) + lower.pem() + upper.pem());
    return files;
  };
  const Tls files = chained(kOne);
  Node one(With(kOne, files), Talkative());
  const Node two(With(kTwo, chained(kTwo)), Talkative());
  ASSERT_TRUE(Eventually([&] {
    return one.log().Count("connected to") == 2 && two.log().Count("connected to") == 2;
  }));

  // The handshakes had no use for `upper`, which is now the only way to the root.
  WriteText(files.ca_file, authority_.pem());
  ASSERT_TRUE(one.transport().ReloadTls().ok());
  EXPECT_EQ(one.log().Count("it is no longer trusted"), 0);
}

TEST_F(TlsTest, AFailedReloadKeepsTheOldFilesAndAGoodOneUsesTheNew) {
  const Tls files = authority_.Issue(kOne);
  Node one(With(kOne, files));
  CopyIdentity(other_.Issue(kOne), files);
  EXPECT_THAT(one.transport().ReloadTls().message(), testing::HasSubstr("is not signed by"));
  EXPECT_TRUE(Reaches(one, kTwo, Node(Secure(kTwo)), "with the old"));

  WriteText(files.ca_file, other_.pem());
  ASSERT_TRUE(one.transport().ReloadTls().ok());
  EXPECT_TRUE(Reaches(one, kTwo, Node(With(kTwo, other_.Issue(kTwo))), "with the new"));
  one.transport().Stop();
  EXPECT_EQ(one.transport().ReloadTls().code(), StatusCode::kStopped);
}

TEST_F(TlsTest, AReloadFromTheReceiverIsRefused) {
  std::promise<Status> reloaded;
  const Node two(Secure(kTwo), {}, [&](Node& self, const Delivery&) {
    reloaded.set_value(self.transport().ReloadTls());
  });
  Node one(Secure(kOne));
  ASSERT_TRUE(one.SendOnceConnected(kTwo, Lane::kData, "reload"));
  EXPECT_EQ(reloaded.get_future().get().code(), StatusCode::kWouldDeadlock);
}

}  // namespace
}  // namespace synod::test
