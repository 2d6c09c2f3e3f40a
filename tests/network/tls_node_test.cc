// Whole nodes with TLS.
#include <gflags/gflags.h>

#include "network/authority.h"
#include "node/harness.h"
#include "synod/plugins/flags.h"

namespace synod::test {
namespace {

constexpr StatusCode kInvalidArgument = StatusCode::kInvalidArgument;
const ProposeOptions kPatiently{.timeout = std::chrono::minutes(1)};

void ExpectAllServe(Cluster& cluster) {
  for (const int id : {1, 2, 3}) {
    Must(cluster.node(id).Propose(kGroup, kJournal, "x", kPatiently));
  }
}

Result<Options> ParseNodeFlags(const std::vector<std::pair<const char*, std::string>>& flags) {
  const gflags::FlagSaver saver;
  gflags::SetCommandLineOption("id", "1");
  gflags::SetCommandLineOption("members", "1@127.0.0.1:1");
  gflags::SetCommandLineOption("data_dir", "unused");
  for (const auto& [name, value] : flags) gflags::SetCommandLineOption(name, value.c_str());
  return OptionsFromFlags();
}

TEST(TlsNodeTest, AClusterStartsFromTheFlagsAndOutlivesABadReload) {
  const Authority authority;
  Cluster cluster(3);
  cluster.Configure([&](Options& options) {
    const Tls files = authority.Issue(options.node_id);
    options.tls = Must(ParseNodeFlags({{"tls_certificate", files.certificate_file},
                                       {"tls_key", " " + files.key_file + "\r"},
                                       {"tls_ca", files.ca_file}}))
                      .tls;
  });
  cluster.StartAll();
  ExpectAllServe(cluster);
  EXPECT_TRUE(cluster.log().Said("with TLS"));

  for (const int id : {1, 2}) {
    CopyIdentity(authority.Issue(NodeId{id}, {.until = std::chrono::hours(-1)}),
                 cluster.options(id).tls);
    EXPECT_THAT(cluster.node(id).ReloadTls(), FailsWith(kInvalidArgument, "expired on"));
  }
  cluster.Stop(3);
  cluster.Start(3);  // It can serve only over new connections to the other two.
  ExpectAllServe(cluster);

  EXPECT_THAT(cluster.node(3).Stop(), FailsWith(StatusCode::kOk, ""));
  EXPECT_THAT(cluster.node(3).ReloadTls(), FailsWith(StatusCode::kStopped, ""));
  cluster.Stop(1);
  EXPECT_THAT(PNode::Start(cluster.options(1)), FailsWith(kInvalidArgument, "expired on"));
}

TEST(TlsNodeTest, TlsIsTurnedOnOneNodeAtATime) {
  const Authority authority;
  Cluster cluster(3);
  cluster.StartAll();
  ExpectAllServe(cluster);
  for (const auto& [id, in_majority] : {std::pair(1, 2), {2, 1}, {3, 3}}) {
    cluster.Stop(id);
    cluster.options(id).tls = authority.Issue(NodeId{id});
    cluster.Start(id);
    Must(cluster.node(in_majority).Propose(kGroup, kJournal, "x", kPatiently));
  }
  EXPECT_EQ(Must(cluster.node(1).Propose(kGroup, kJournal, "x", kPatiently)).result, "7");
}

TEST(TlsNodeTest, SomeOfTheThreeFilesAreNotEnough) {
  EXPECT_THAT(ParseNodeFlags({{"tls_key", "k"}}),
              FailsWith(kInvalidArgument, "--tls_certificate and --tls_ca"));
  EXPECT_THAT(ParseNodeFlags({{"tls_ca", ""}}), FailsWith(kInvalidArgument, "--tls_ca"));
  EXPECT_THAT(ParseNodeFlags({{"tls_ca", "~/ca.pem"}}), FailsWith(kInvalidArgument, "full path"));

  Cluster cluster(1);
  cluster.options(1).tls.key_file = "k";
  EXPECT_THAT(PNode::Start(cluster.options(1)),
              FailsWith(kInvalidArgument, "not set: tls.certificate_file, tls.ca_file"));
  EXPECT_FALSE(std::filesystem::exists(cluster.options(1).data_dir));
  cluster.options(1).tls = {};
  EXPECT_THAT(cluster.Start(1).ReloadTls(), FailsWith(kInvalidArgument, "without TLS"));
}

TEST(TlsNodeTest, TheAuthorityChangesUnderOneMaster) {
  const Authority old_one("old");
  const Authority new_one("new");
  Cluster cluster(3);
  cluster.Configure([&](Options& options) {
    options.tls = old_one.Issue(options.node_id);
    options.lease = std::chrono::seconds(4);  // So that a busy machine causes no election.
    options.balance_masters = false;
  });
  cluster.StartAll();
  ExpectAllServe(cluster);
  const PNode& master = cluster.node(cluster.AwaitMaster());
  const Term term = Must(master.GetGroupStatus(kGroup)).term;

  const auto on_each = [&](const std::function<void(NodeId, const Tls&)>& change) {
    for (const int id : {1, 2, 3}) {
      change(NodeId{id}, cluster.options(id).tls);
      EXPECT_THAT(cluster.node(id).ReloadTls(), FailsWith(StatusCode::kOk, ""));
      ExpectAllServe(cluster);
    }
  };
  on_each([&](NodeId, const Tls& tls) { WriteText(tls.ca_file, old_one.pem() + new_one.pem()); });
  on_each([&](NodeId node, const Tls& tls) { CopyIdentity(new_one.Issue(node), tls); });
  EXPECT_FALSE(cluster.log().Said("no longer trusted"));
  on_each([&](NodeId, const Tls& tls) { WriteText(tls.ca_file, new_one.pem()); });
  EXPECT_TRUE(Eventually([&] { return cluster.log().Said("no longer trusted"); }));
  EXPECT_TRUE(master.IsMaster(kGroup));
  EXPECT_EQ(Must(master.GetGroupStatus(kGroup)).term, term);
}

}  // namespace
}  // namespace synod::test
