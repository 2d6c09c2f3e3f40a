// A transport of the user's, in a node and under the conformance suite.
#include <future>
#include <set>

#include "network/authority.h"
#include "node/harness.h"
#include "support/free_port.h"
// From here on, `testing` is Synod's namespace and not GoogleTest's.
#include "network/flawed_transport.h"
#include "transport_page.h"

namespace synod::test {
namespace {

using namespace std::chrono_literals;
using synod::testing::CheckTransport;
using synod::testing::TransportConformanceOptions;

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

TransportConformanceOptions OnLoopback() {
  TransportConformanceOptions options;
  for (const int port : FreePorts(3)) {
    options.addresses.push_back("127.0.0.1:" + std::to_string(port));
  }
  return options;
}

TransportFactory FactoryOf(const std::shared_ptr<FlawedNetwork>& network) {
  return
      [network](const TransportOptions& wanted) { return FlawedTransport::New(network, wanted); };
}

Status CheckInMemory(Flaw flaw, TransportConformanceOptions options) {
  const auto network = std::make_shared<FlawedNetwork>(flaw);
  options.addresses = {"1", "2", "3"};
  Status status = CheckTransport(FactoryOf(network), options);
  network->forgiven = true;
  EXPECT_TRUE(Eventually([&] { return network.use_count() == 1; }));
  return status;
}

TEST(TransportConformanceTest, TcpPassesInTheWrapperOfTheManual) {
  EXPECT_THAT(CheckCountingTransport(OnLoopback().addresses), FailsWith(StatusCode::kOk, ""));
}

TEST(TransportConformanceTest, TlsPasses) {
  const Authority authority;
  const auto factory = [&](TransportOptions options) {
    options.tls = authority.Issue(options.node_id);
    return NewTcpTransport(options);
  };
  EXPECT_THAT(CheckTransport(factory, OnLoopback()), FailsWith(StatusCode::kOk, ""));
}

TEST(TransportConformanceTest, TheMemoryNetworkPassesEvenIfItLosesAndRepeatsFrames) {
  EXPECT_THAT(CheckInMemory(Flaw::kNone, {}), FailsWith(StatusCode::kOk, ""));
  EXPECT_THAT(CheckInMemory(Flaw::kLosesAndRepeats, {}), FailsWith(StatusCode::kOk, ""));
}

struct FlawCase {
  Flaw flaw;
  std::string check, message;
  bool runs_out_of_time = false;
};

// A check that can only run out of time gets more of it until it has got as far as the flaw.
std::string VerdictOn(const FlawCase& flawed) {
  TransportConformanceOptions options{.only = {flawed.check}, .watch = 30s};
  if (!flawed.runs_out_of_time) return CheckInMemory(flawed.flaw, options).message();
  options.watch = 0s;
  for (options.timeout = 250ms;; options.timeout *= 2) {
    std::string verdict = CheckInMemory(flawed.flaw, options).message();
    if (verdict.find(flawed.message) != std::string::npos || options.timeout > 30s) return verdict;
  }
}

TEST(TransportConformanceTest, EachFlawFailsItsCheck) {
  std::set<std::string> covered;
  for (const FlawCase& flawed : std::vector<FlawCase>{
           {Flaw::kWrongLane, "delivery", "control lane arrived from node 1 to node 2 on the data"},
           {Flaw::kWrongSender, "delivery", "to node 3 on the control lane arrived from node 1"},
           {Flaw::kDropsEmptyFrames, "pieces", "an empty frame never arrived", true},
           {Flaw::kNoSizeLimit, "frame_limits", "Send took a frame over the limit"},
           {Flaw::kReusesBuffers, "kept_frames", "a frame changed after it had been delivered"},
           {Flaw::kSplitsForOtherThreads, "concurrent_senders", "bytes that nobody sent"},
           {Flaw::kThreadPerFrame, "one_call_at_a_time", "two calls of one receiver ran at once"},
           {Flaw::kLockHeldInReceiver, "calls_from_receiver", "the transport blocks", true},
           {Flaw::kNeverForgets, "addresses", "Send took a frame for a forgotten node"},
           {Flaw::kTrustsTheAddress, "wrong_node", "arrived from node 1 to node 3"},
           {Flaw::kIgnoresClusterName, "cluster_name", "from another cluster was delivered"},
           {Flaw::kKeepsItsAddress, "reconnect", "the factory failed for node 2"},
           {Flaw::kUnboundedQueue, "backpressure", "the backlog grew past max_queue_bytes"},
           {Flaw::kBlocksWhenFull, "backpressure", "the transport blocks", true},
           {Flaw::kOneQueue, "lanes", "a control frame waited behind"},
           {Flaw::kStopDoesNotWait, "stop", "Stop returned while the receiver ran"},
           {Flaw::kForgetsAtStart, "unstarted", "never arrived from node 1 to node 2", true}}) {
    covered.insert(flawed.check);
    EXPECT_THAT(VerdictOn(flawed), ::testing::AllOf(::testing::StartsWith(flawed.check + ": "),
                                                    ::testing::HasSubstr(flawed.message)));
  }
  const std::vector<std::string> checks = synod::testing::ListTransportChecks();
  EXPECT_EQ(std::set(checks.begin(), checks.end()), covered);
}

TEST(TransportConformanceTest, BadArgumentsAndFactoriesAreReported) {
  EXPECT_THAT(CheckTransport(nullptr, OnLoopback()), FailsWith(kInvalid, "null"));
  EXPECT_THAT(CheckTransport(NewTcpTransport, {}), FailsWith(kInvalid, "three different"));
  EXPECT_THAT(CheckInMemory(Flaw::kNone, {.only = {"lane"}}), FailsWith(kInvalid, "\"lane\""));
  EXPECT_THAT(CheckInMemory(Flaw::kNone, {.timeout = {}}), FailsWith(kInvalid, "timeout"));
  const auto throwing = [](const TransportOptions&) -> Made { throw std::runtime_error("oops"); };
  EXPECT_THAT(CheckTransport(throwing, OnLoopback()),
              FailsWith(StatusCode::kUnsupported, "delivery: oops\npieces: oops\n"));
}

TEST(OwnTransportTest, CarriesTheClusterAndLogsThroughTheNode) {
  const CountingTransport* counting = nullptr;
  Cluster cluster(2);
  cluster.options(2).transport = [&](const TransportOptions& wanted) {
    wanted.logger->Log(LogLevel::kInfo, "wrapped");
    wanted.logger->Log(LogLevel::kDebug, "too fine");
    std::unique_ptr<Transport> made = Must(NewCountingTransport(wanted));
    counting = static_cast<CountingTransport*>(made.get());
    return made;
  };
  cluster.StartAll();
  Must(cluster.node(1).Propose(kGroup, kJournal, "x", {.timeout = 1min}));
  EXPECT_GT(counting->frames(), 0);
  EXPECT_TRUE(cluster.log().Said("node 2: wrapped"));
  EXPECT_FALSE(cluster.log().Said("too fine"));
}

TEST(OwnTransportTest, AFactoryThatFailsFailsTheStart) {
  Cluster cluster(1);
  const auto start = [&](TransportFactory factory) {
    cluster.options(1).transport = std::move(factory);
    return PNode::Start(cluster.options(1)).status();
  };
  EXPECT_THAT(start([](auto&) { return Status(StatusCode::kIoError, "no cable"); }),
              FailsWith(StatusCode::kIoError, "Options::transport failed: no cable"));
  EXPECT_THAT(start([](auto&) { return std::unique_ptr<Transport>(); }),
              FailsWith(kInvalid, "returned null"));
  EXPECT_THAT(start([](auto&) -> Made { throw std::runtime_error("oops"); }),
              FailsWith(kInvalid, "threw: oops"));
  EXPECT_THAT(start([](auto&) -> Made { throw 7; }),
              FailsWith(kInvalid, "threw an unknown exception"));

  const Authority authority;
  cluster.options(1).cluster_key_file = authority.directory() / "cluster.key";
  WriteText(cluster.options(1).cluster_key_file, std::string(32, 'k'));
  EXPECT_THAT(start(FactoryOf(std::make_shared<FlawedNetwork>(Flaw::kNone))),
              FailsWith(kInvalid, "cluster_key_file is set, but the transport does not use it"));
  cluster.options(1).transport = NewCountingTransport;
  EXPECT_EQ(Must(cluster.Start(1).GetNodeStatus()).security.value().keys.size(), 1);
  cluster.Stop(1);

  cluster.options(1).cluster_key_file.clear();
  cluster.options(1).tls = authority.Issue(kOne);
  EXPECT_THAT(start(FactoryOf(std::make_shared<FlawedNetwork>(Flaw::kNone))),
              FailsWith(kInvalid, "UsesTls is false"));
  EXPECT_THAT(start(NewCountingTransport), FailsWith(StatusCode::kOk, ""));
}

}  // namespace
}  // namespace synod::test
