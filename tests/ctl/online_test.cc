// The online commands, on processes of synod-kv.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "ctl/harness.h"

namespace synod::test {
namespace {

TEST(CtlOnline, ChangesNeedTheRightToken) {
  AdminCluster cluster(1);
  cluster.LaunchAll();
  const std::string admin = "--admin=" + cluster.address(1);
  const Arguments change{admin, "settings", "set", "max_waiters=7"};
  EXPECT_TRUE(Ctl(change).Is(4, "needs the admin token, and none is given"));
  EXPECT_TRUE(Ctl(change, {{"SYNOD_ADMIN_TOKEN", "not-the-token"}}).Is(4, "wrong"));
  EXPECT_EQ(Ctl({admin, "settings", "max_waiters"}).out, "65536\n");
  EXPECT_TRUE(Ctl(change, {{"SYNOD_ADMIN_TOKEN", kAdminToken}}).Is(0));
  EXPECT_EQ(Ctl({admin, "settings", "max_waiters"}).out, "7\n");

  cluster.Stop(1, SIGTERM);
  cluster.Start(1, {}, {admin});
  EXPECT_TRUE(cluster.Ask(1, {"drain"}).Is(4, "read-only"));
}

TEST(CtlOnline, OperatesOneNode) {
  AdminCluster cluster(1);
  cluster.LaunchAll();
  const auto ask = [&](const Arguments& arguments) { return cluster.Ask(1, arguments); };
  Json settings =
      ask({"settings", "set", "retain-bytes=1.5MiB", "log_level=Debug", "--json"}).json();
  EXPECT_EQ(settings["retain_bytes"], 3 << 19);
  EXPECT_EQ(settings["log_level"], "debug");
  EXPECT_TRUE(ask({"settings", "set", "log_levle=info"}).Is(2, "did you mean 'log_level'?"));
  EXPECT_TRUE(ask({"settings", "set", "max_waiters=1", "log_level=loud"}).Is(1, "log_level"));
  EXPECT_EQ(ask({"settings", "--json"}).json(), settings);

  ASSERT_EQ(cluster.Call(1, {"SET", cluster.KeyIn(2), "x"}), "+OK");
  const Json instance = ask({"checkpoint", "2", "--json"}).json()["instance"];
  EXPECT_GT(instance, 1);
  EXPECT_TRUE(Eventually(
      [&] { return ask({"groups", "2", "--json"}).json()["checkpoint_instance"] == instance; }));
  EXPECT_TRUE(ask({"checkpoint"}).Is(0, "Done in 4 groups"));
  EXPECT_TRUE(ask({"checkpoint", "9"}).Is(1, "group 9"));
  EXPECT_TRUE(ask({"jobs"}).Is(0, "succeeded  4/4"));
  EXPECT_TRUE(ask({"groups", "--limit=3"}).Is(0, "These are 3 of 4."));

  ASSERT_TRUE(ask({"trimming", "pause"}).Is(0));
  EXPECT_TRUE(ask({"status", "--wait=ready"}).Is(0, "paused until"));
  ASSERT_TRUE(ask({"trimming", "resume"}).Is(0));
  EXPECT_EQ(ask({"status", "--json"}).json()["trimming_paused"], false);
  EXPECT_TRUE(ask({"rebuild", "2"}).Is(1, "no other member"));
  EXPECT_TRUE(ask({"trust"}).Is(0, "nothing was done"));
  EXPECT_TRUE(ask({"reload-tls"}).Is(1, "TLS"));
}

TEST(CtlOnline, TheScrubFollowsItsFlags) {
  AdminCluster cluster(1);
  cluster.Launch(1, {"--scrub_rate=1GiB/s", "--scrub_interval_ms=10"});
  EXPECT_TRUE(
      Eventually([&] { return cluster.Ask(1, {"status", "--json"}).json()["scrubs"] > 2; }));
  cluster.Stop(1, SIGTERM);
  cluster.Launch(1, {"--scrub_rate=0", "--scrub_interval_ms=10"});
  EXPECT_THAT(cluster.Ask(1, {"status", "--wait=ready"}).out,
              testing::ContainsRegex("Scrubs +0\n"));
}

TEST(CtlOnline, ExplainsAFirstStartAndALostMajority) {
  AdminCluster cluster(3);
  const auto shows = [&](const Arguments& arguments, const std::string& text) {
    return Eventually(
        [&] { return cluster.Ask(1, arguments).out.find(text) != std::string::npos; });
  };
  for (const int id : {1, 2}) cluster.Launch(id);
  ASSERT_TRUE(shows({"status"}, "missing: 3\n"));
  EXPECT_THAT(cluster.Ask(1, {"status"}).out, testing::Not(testing::HasSubstr("DOWN")));
  cluster.Launch(3);
  ASSERT_TRUE(cluster.Ask(1, {"status", "--wait=ready"}).Is(0));

  for (const int id : {2, 3}) {
    cluster.Stop(id, SIGKILL);
    std::filesystem::remove_all(cluster.data_dir(id));
  }
  EXPECT_TRUE(shows({"status"}, "read its log and this node's"));
  for (const int id : {2, 3}) cluster.Launch(id, {"--join"});
  EXPECT_TRUE(shows({"groups", "0"}, "synodctl recover --help"));
  EXPECT_TRUE(Ctl({"recover", "--help"}).Is(0));
}

TEST(CtlOnline, DrainsANodeThatWasReplacedInOneGroup) {
  KvCluster cluster(3, 2, {"--lease_ms=500"});
  const Admins admins;
  for (const int id : {1, 2, 3, cluster.AddJoiner(1)}) cluster.Start(id, {}, admins.NodeFlags(id));
  for (const int id : {1, 2, 3}) ASSERT_TRUE(admins.Ask(id, {"status", "--wait=ready"}).Is(0));
  ASSERT_TRUE(admins.Ask(1, {"members", "replace", "3", "4", "--group=0"}).Is(0));
  EXPECT_TRUE(admins.Ask(3, {"drain", "--timeout=20s"}).Is(0, "safe to stop"));
}

TEST(CtlOnline, MovesMastersAndMembers) {
  AdminCluster cluster(3);
  cluster.LaunchAll();
  const auto ask = [&](const Arguments& arguments) { return cluster.Ask(1, arguments); };
  const auto shows = [&](const Arguments& arguments, const std::string& text) {
    return Eventually([&] { return static_cast<bool>(ask(arguments).Is(0, text)); });
  };
  ASSERT_TRUE(ask({"transfer", "2", "1", "--timeout=1m"}).Is(0, "Node 1 leads group 2"));
  EXPECT_TRUE(shows({"groups", "2"}, "behind by 0"));
  const Outcome resigned = ask({"transfer", "2", "--timeout=1m"});
  ASSERT_TRUE(resigned.Is(0, " leads group 2"));
  EXPECT_TRUE(resigned.out.starts_with("Node 2 ") || resigned.out.starts_with("Node 3 "))
      << resigned.out;

  ASSERT_TRUE(ask({"drain"}).Is(0, "Node 1 leads no group and is safe to stop."));
  EXPECT_EQ(ask({"groups", "--master=1", "--json"}).json()["matched"], 0);
  EXPECT_TRUE(ask({"undrain"}).Is(0, "priority is 1"));

  ASSERT_TRUE(ask({"drain", "2"}).Is(0, "Node 2 leads no group and is safe to stop."));
  EXPECT_TRUE(ask({"status"}).Is(0, "Note: Node 2 is drained.\n"));
  EXPECT_TRUE(cluster.Ask(2, {"undrain"}).Is(0, "priority is 1"));
  EXPECT_TRUE(ask({"drain", "9"}).Is(1, "node 9"));

  const Json demoted = ask({"members", "demote", "3", "--group=1", "--json"}).json();
  EXPECT_EQ(demoted, Json::parse(R"({"voters": ["1", "2"], "observers": ["3"], "version": 2})"));
  EXPECT_TRUE(shows({"members"}, "1,2     3          1\n1,2,3   -          0, 2, 3\n"));
  EXPECT_EQ(ask({"members", "promote", "3", "--group=1", "--if_version=1", "--json"})
                .json()["error"]["code"],
            "VersionChanged");
  ASSERT_TRUE(ask({"members", "promote", "3"}).Is(0));

  // A node lists, and backs up, the groups that it lacks too.
  const std::string backup = cluster.directory() / "backup";
  ASSERT_TRUE(ask({"members", "remove", "3", "--group=2"}).Is(0));
  ASSERT_TRUE(Eventually(
      [&] { return cluster.Ask(3, {"status", "--json"}).json()["groups"]["total"] == 3; }));
  EXPECT_TRUE(cluster.Ask(3, {"members"}).Is(0, "1,2     -          2\n"));
  ASSERT_TRUE(cluster.Ask(3, {"backup", backup}).Is(0, "a backup of 4 groups"));
  EXPECT_TRUE(Ctl({"verify", backup}).Is(0));
  const Outcome plan = Ctl({"restore", backup, backup + "-restored", "--dry_run"});
  EXPECT_TRUE(plan.Is(0));
  EXPECT_THAT(plan.out, testing::Not(testing::HasSubstr("STALE OR EMPTY")));

  EXPECT_TRUE(shows({"cluster"}, "synodctl drop-left 3"));
  EXPECT_TRUE(ask({"drop-left", "3"}).Is(0, "Node 3 has dropped 1 group."));

  EXPECT_TRUE(ask({"members", "remove", "33"}).Is(0, "warning: node 33 is in none"));
  const Outcome removed = ask({"members", "remove", "3", "--quiet"});
  ASSERT_TRUE(removed.Is(0, "Done in 4 groups"));
  EXPECT_EQ(removed.err, "");
  EXPECT_TRUE(shows({"members"}, "1,2     -          all 4\n"));
  EXPECT_THAT(ask({"status"}).out, testing::ContainsRegex("\n2 [^,]*\n3 [^\n]*, no member"));
  ASSERT_TRUE(ask({"members", "add", "3", "--observer"}).Is(0));
  EXPECT_TRUE(shows({"members", "0"}, "0      1,2     3 "));

  // Two voters can spare neither.
  EXPECT_TRUE(ask({"drain", "--timeout=300ms"}).Is(6, "NOT safe to stop"));
  EXPECT_TRUE(cluster.Ask(2, {"drain", "1", "--timeout=300ms"}).Is(6, "'synodctl undrain 1'"));
  EXPECT_TRUE(cluster.Ask(2, {"undrain", "1"}).Is(0));
  EXPECT_EQ(ask({"status", "--json"}).json()["drained"], false);
  EXPECT_TRUE(ask({"status", "--wait=safe-to-stop", "--timeout=50ms"}).Is(6, "the time is up"));
}

}  // namespace
}  // namespace synod::test
