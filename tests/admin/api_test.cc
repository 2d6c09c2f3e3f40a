// The JSON API, against real clusters.

#include <filesystem>

#include "admin/harness.h"

namespace synod::test {
namespace {

using Ids = std::vector<std::string>;

Ids IdsOf(const Json& page) {
  Ids ids;
  for (const Json& group : page["groups"]) ids.push_back(group["group"]);
  return ids;
}

void WriteToEachGroup(PNode& node) {
  for (const GroupId group : node.ListGroups()) {
    ASSERT_TRUE(node.Propose(group, kPuppet, "x", {.timeout = std::chrono::minutes(1)}).ok());
  }
}

TEST(AdminApi, FollowsAClusterThatLosesItsNodes) {
  ServedCluster cluster(3, 6, ShortLease);
  ServedNode& first = cluster[1];
  Json status;
  ASSERT_TRUE(Eventually([&] {
    status = first.Get("status");
    return status["ready"]["ok"] && status["safe_to_stop"]["ok"] &&
           status["groups"]["in_trouble"] == 0;
  }));
  EXPECT_EQ(status["node"], "1");
  EXPECT_EQ(status["cluster_id"], std::to_string(first.node->GetNodeStatus().value().cluster_id));
  EXPECT_EQ(status["groups"]["total"], 6);
  EXPECT_EQ(status["peers"][1]["node"], "3");
  EXPECT_EQ(status["peers"][1]["up"], true);
  int led = 0;
  for (const Json& share : status["masters"]) led += share["groups"].get<int>();
  EXPECT_EQ(led, 6);
  EXPECT_TRUE(Eventually([&] { return Fetch("GET", first.Url("/readyz")).body == "ok\n"; }));

  cluster.Stop(3);
  EXPECT_TRUE(Eventually([&] {
    return first.Get("groups/0")["problems"][0]["message"] == "Node 3 is down." &&
           first.Get("status")["safe_to_stop"]["message"].is_string();
  }));

  cluster.Stop(2);
  ASSERT_TRUE(Eventually([&] { return first.Get("groups?search=1+of+3+voters")["matched"] == 6; }));
  EXPECT_EQ(first.Get("status")["groups"]["no_master"], 6);
  EXPECT_EQ(first.Get("groups/0")["master"], nullptr);
  const Reply ready = Fetch("GET", first.Url("/readyz"));
  EXPECT_EQ(ready.code, 503);
  EXPECT_THAT(ready.body, HasSubstr("master"));
  EXPECT_EQ(Fetch("GET", first.Url("/healthz")).code, 200);

  const Json job = first.RunJob("groups/0/transfer", R"({"to": 2, "timeout_ms": 20})");
  EXPECT_EQ(job["state"], "failed");
  EXPECT_EQ(job["error"]["code"], "DeadlineExceeded");

  ASSERT_TRUE(first.node->Stop().ok());
  EXPECT_EQ(Fetch("GET", first.Url("/healthz")).code, 503);
  EXPECT_TRUE(Refused(Fetch("GET", first.Url("/api/v1/status")), 503, "stop"));
  EXPECT_TRUE(Refused(first.Change("drain"), 503, "stop"));
  EXPECT_TRUE(Refused(first.Change("checkpoint"), 503, "stop"));
}

TEST(AdminApi, ListsGroupsInTroubleFirst) {
  ServedCluster cluster(1, 25);
  ServedNode& node = cluster[1];
  node.Break(7, "fail The Cache is \xff gone" + std::string(100'000, '!'));
  node.Break(21, "throw bad opcode 7");

  EXPECT_EQ(IdsOf(node.Get("groups?limit=4")), (Ids{"21", "7", "0", "1"}));
  EXPECT_EQ(IdsOf(node.Get("groups?limit=2&offset=1")), (Ids{"7", "0"}));
  EXPECT_EQ(IdsOf(node.Get("groups?order=id&offset=23")), (Ids{"23", "24"}));
  EXPECT_EQ(IdsOf(node.Get("groups?offset=18446744073709551615")), Ids{});
  EXPECT_EQ(IdsOf(node.Get("groups?trouble=True&")), (Ids{"21", "7"}));
  EXPECT_EQ(IdsOf(node.Get("groups?problem=retrying")), Ids{"7"});
  EXPECT_EQ(IdsOf(node.Get("groups?search=+the+CACHE")), Ids{"7"});
  EXPECT_EQ(IdsOf(node.Get("groups?search=7")), Ids{"7"});
  EXPECT_EQ(IdsOf(node.Get("groups?search=2")), (Ids{"21", "2", "20", "22", "23", "24"}));
  EXPECT_EQ(node.Get("groups?master=2")["matched"], 0);
  EXPECT_EQ(node.Get("groups?master=2")["total"], 25);
  EXPECT_EQ(node.Get("status")["groups"]["in_trouble"], 2);
  EXPECT_EQ(node.Get("status")["groups"]["critical"], 2);

  const Json stopped = node.Get("groups/21");
  EXPECT_EQ(stopped["error"]["code"], "GroupStopped");
  EXPECT_EQ(stopped["problems"][0]["severity"], "critical");
  EXPECT_THAT(stopped["problems"][0]["message"].get<std::string>(), HasSubstr("bad opcode 7"));
  EXPECT_LT(node.Get("groups/7").dump().size(), 10'000U);

  node.strings->faulty = false;
  ASSERT_TRUE(Eventually([&] { return node.Get("groups/7")["problems"].empty(); }));
  const Json healed = node.Get("groups/7");
  EXPECT_THAT(healed["last_error"]["message"].get<std::string>(), HasSubstr("The Cache is"));
  EXPECT_TRUE(healed["last_error_unix_ms"].is_number());
}

TEST(AdminApi, FindsAStateMachineThatIsBlocked) {
  ServedCluster cluster(1, 3);
  ServedNode& node = cluster[1];
  node.strings->faulty = true;
  node.node->ProposeAsync(GroupId{1}, kPuppet, "block", nullptr,
                          {.timeout = std::chrono::hours(1)});
  ASSERT_TRUE(Eventually([&] { return IdsOf(node.Get("groups?trouble=true")) == Ids{"1"}; }));
  EXPECT_EQ(node.Get("groups/1")["problems"][0]["kind"], "stalled");
  node.strings->faulty = false;
  EXPECT_TRUE(Eventually([&] { return node.Get("status")["groups"]["in_trouble"] == 0; }));
}

TEST(AdminApi, ItsAdviceForAFailingMasterWorks) {
  ServedCluster cluster(3, 1);
  ServedNode& first = cluster[1];
  ASSERT_EQ(first.RunJob("groups/0/transfer", R"({"to": 1, "timeout_ms": 60000})")["state"],
            "succeeded");
  first.Break(0, "fail no room");
  EXPECT_EQ(first.Get("groups/0")["problems"][0]["command"], "synodctl transfer 0");
  EXPECT_TRUE(cluster[2]
                  .node->Propose(GroupId{0}, kPuppet, "x", {.timeout = std::chrono::minutes(1)})
                  .ok());

  const Reply job = first.Change("groups/0/resign", R"({"timeout_ms": 600000})");
  EXPECT_TRUE(Eventually([&] {
    const Json master = cluster[2].Get("groups/0")["master"];
    return master == "2" || master == "3";
  }));
  EXPECT_EQ(first.Get("jobs")["jobs"][0]["state"], "running");
  first.strings->faulty = false;
  EXPECT_EQ(first.AwaitJob(job)["state"], "succeeded");
}

TEST(AdminApi, KeepsLargeIdsExact) {
  const std::string big = "9007199254740993";  // No double holds it.
  ServedCluster cluster(1, 1, [&](Options& options) {
    options.members[0].id = options.node_id = NodeId{std::stoull(big)};
  });
  EXPECT_EQ(cluster[1].Get("groups/0")["master"], big);
  for (const std::string& to : {big, '"' + big + '"'}) {
    EXPECT_EQ(cluster[1].RunJob("groups/0/transfer", "{\"to\": " + to + "}")["state"], "succeeded");
  }
}

TEST(AdminApi, MovesMastersAndDrains) {
  ServedCluster cluster(3, 4, [](Options& options) { options.master_priority = 5; });
  ServedNode& first = cluster[1];
  const Json moved = cluster[2].RunJob("groups/3/transfer", R"({"to": "1", "timeout_ms": 60000})");
  ASSERT_EQ(moved["state"], "succeeded") << moved;
  EXPECT_EQ(moved["progress"]["groups_done"], 1);
  EXPECT_TRUE(Eventually([&] { return first.Get("groups/3")["term"] == moved["result"]["term"]; }));
  EXPECT_THAT(IdsOf(first.Get("groups?led=true")), ::testing::Contains("3"));
  EXPECT_TRUE(Eventually([&] { return first.Get("groups/3")["replicas"].size() == 2; }));

  EXPECT_EQ(first.RunJob("groups/3/resign", R"({"timeout_ms": 60000})")["state"], "succeeded");
  EXPECT_TRUE(Eventually([&] { return IdsOf(first.Get("groups?led=true&search=3")).empty(); }));

  EXPECT_EQ(first.RunJob("groups/0/transfer", R"({"to": 1})")["state"], "succeeded");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(first.Change("drain").json()["drained"], true);
  EXPECT_TRUE(Eventually([&] { return first.Get("status")["groups"]["led"] == 0; }));
  EXPECT_EQ(first.Get("status")["drained"], true);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(first.Change("undrain").json()["master_priority"], 5);
  EXPECT_EQ(first.node->GetNodeStatus().value().master_priority, 5U);

  cluster[2].node->SetMasterPriority(0);
  EXPECT_TRUE(Refused(cluster[2].Change("undrain"), 400, "give `priority`"));
  EXPECT_EQ(cluster[2].Change("undrain", R"({"priority": 2})").code, 200);
  EXPECT_EQ(cluster[2].node->GetNodeStatus().value().master_priority, 2U);
}

TEST(AdminApi, MakesEveryKindOfMemberChange) {
  ServedCluster cluster(2, 3, {}, /*joiners=*/1);
  ServedNode& first = cluster[1];
  const auto change = [&](const std::string& fields) {
    const Json job = first.RunJob("groups/0/members", "{" + fields + "}");
    if (job["state"] == "failed") return job["error"]["code"].get<std::string>();
    return job["result"]["voters"].dump() + job["result"]["observers"].dump();
  };
  EXPECT_EQ(change(R"("change": "add_observer", "node": 3)"), R"(["1","2"]["3"])");
  EXPECT_EQ(change(R"("change": "promote", "node": 3, "if_version": 1)"), "VersionChanged");
  EXPECT_EQ(change(R"("change": "Promote", "node": 3, "if_version": 2)"), R"(["1","2","3"][])");
  EXPECT_EQ(change(R"("change": "readmit", "node": 3)"), R"(["1","2","3"][])");
  EXPECT_EQ(change(R"("change": "demote", "node": 3, "force": true)"), R"(["1","2"]["3"])");
  EXPECT_EQ(change(R"("change": "remove", "node": 3)"), R"(["1","2"][])");
  EXPECT_EQ(change(R"("change": "replace", "node": 2, "replacement": 3)"), R"(["1","3"][])");

  const Json all = first.RunJob("members", R"({"change": "add_voter", "node": "3"})");
  ASSERT_EQ(all["state"], "succeeded") << all;
  EXPECT_EQ(all["progress"]["groups_done"], 3);
  EXPECT_TRUE(Eventually([&] { return first.Get("groups/2")["members"]["voters"].size() == 3; }));
}

TEST(AdminApi, ChangesSettingsAndTrimming) {
  ServedCluster cluster(1, 1);
  ServedNode& node = cluster[1];
  Json expected = node.Get("settings");
  const Json patch{{"max_value_bytes", 1000}, {"max_wait_ms", 250}, {"log_level", "error"}};
  expected.update(patch);
  EXPECT_EQ(node.Change("settings", patch.dump(), "PATCH").json(), expected);
  EXPECT_EQ(node.node->Propose(GroupId{0}, kPuppet, std::string(1001, 'x')).status().code(),
            StatusCode::kValueTooLarge);
  const std::string audit = "'PATCH /api/v1/settings' with '" + patch.dump();
  EXPECT_TRUE(Eventually([&] { return node.log->text().find(audit) != std::string::npos; }));

  EXPECT_TRUE(
      Refused(node.Change("settings", R"({"retain_bytes": 1, "max_value_bytes": 1e3})", "PATCH"),
              400, "'max_value_bytes' must be a whole number"));
  EXPECT_TRUE(Refused(
      node.Change("settings", R"({"retain_bytes": 1, "max_value_bytes": 999999999})", "PATCH"), 400,
      "max_value_bytes"));
  EXPECT_EQ(node.Get("settings"), expected);

  for (const bool paused : {true, false}) {
    EXPECT_EQ(node.Change(paused ? "trimming/pause" : "trimming/resume").code, 200);
    EXPECT_TRUE(Eventually([&] { return node.Get("status")["trimming_paused"] == paused; }));
  }
  EXPECT_EQ(node.Change("tls/reload").json()["error"]["message"], node.node->ReloadTls().message());
}

TEST(AdminApi, CheckpointsEveryGroupThatCanAndBacksUp) {
  ServedCluster cluster(1, 20);
  ServedNode& node = cluster[1];
  WriteToEachGroup(*node.node);
  node.strings->no_snapshot = 1;
  node.strings->failing_snapshot = 2;
  const Json failed = node.RunJob("checkpoint");
  EXPECT_THAT(failed["error"]["message"].get<std::string>(),
              ::testing::ContainsRegex("^1 of 20 groups .* group 2: .*out of film"));
  EXPECT_GT(node.Get("groups/19")["checkpoint_instance"], 0);
  EXPECT_TRUE(Eventually([&] { return IdsOf(node.Get("groups?problem=log_pinned")) == Ids{"2"}; }));

  node.strings->failing_snapshot = -1;
  EXPECT_GT(node.RunJob("groups/2/checkpoint")["result"]["instance"], 0);
  EXPECT_EQ(node.RunJob("checkpoint")["result"], (Json{{"groups", 20}, {"skipped", 1}}));

  const std::filesystem::path directory = node.directory.path() / "my backup";
  const std::string body = Json{{"directory", directory}}.dump();
  const Json backup = node.RunJob("backup", body);
  ASSERT_EQ(backup["state"], "succeeded") << backup;
  EXPECT_EQ(backup["result"]["groups"], 20);
  EXPECT_GT(backup["result"]["bytes"], 0);
  EXPECT_FALSE(std::filesystem::is_empty(directory));
  EXPECT_EQ(node.RunJob("backup", body)["state"], "failed");
}

TEST(AdminApi, RebuildsAReplicaAndCountsIt) {
  ServedCluster cluster(2, 2);
  ServedNode& node = cluster[1];
  WriteToEachGroup(*node.node);
  const Json job = node.RunJob("groups/1/rebuild");
  ASSERT_EQ(job["state"], "succeeded") << job;
  EXPECT_GT(job["result"]["instance"], 1);
  ASSERT_TRUE(Eventually([&] { return node.Get("status")["scrubs"] > 0; }));
  const Json status = node.Get("status");
  EXPECT_EQ(status["repairs"]["replicas"], 1);
  EXPECT_THAT(status["repairs"]["last"].get<std::string>(), HasSubstr("group 1"));
  EXPECT_EQ(status["release"], node.node->GetNodeStatus().value().release);
  EXPECT_EQ(status["peers"][0]["release"], status["release"]);
  EXPECT_EQ(status["peers"][0]["disk_slow"], false);
  EXPECT_EQ(status["problems"], Json::array());
  EXPECT_EQ(node.Get("groups/1").at("damage"), nullptr);
  EXPECT_EQ(node.Change("trust").json(), (Json{{"trusted", false}}));
}

TEST(AdminApi, BoundsItsJobs) {
  ServedCluster cluster(1, 20);
  ServedNode& node = cluster[1];
  WriteToEachGroup(*node.node);
  node.strings->snapshots_hang = true;
  EXPECT_THAT(node.RunJob("checkpoint", R"({"timeout_ms": 20})")["error"]["message"].dump(),
              HasSubstr("20 of 20 groups took no checkpoint"));

  // A job that runs is remembered, however many follow it.
  const Reply oldest = node.Change("checkpoint");
  const Json forgotten = node.RunJob("groups/0/transfer", R"({"to": 1})");
  for (int i = 0; i < 64; ++i) node.RunJob("groups/0/transfer", R"({"to": 1})");
  const Json jobs = node.Get("jobs")["jobs"];
  EXPECT_EQ(jobs.size(), 64U);
  EXPECT_EQ(jobs.back()["job"], oldest.json()["job"]);
  EXPECT_TRUE(Refused(node.Change("jobs/" + forgotten["job"].get<std::string>(), "", "GET"), 404,
                      "there is no job"));

  for (int i = 1; i < 8; ++i) EXPECT_EQ(node.Change("groups/5/checkpoint").code, 202);
  EXPECT_TRUE(Refused(node.Change("checkpoint"), 429, "8 jobs are running"));
  EXPECT_EQ(Fetch("GET", node.Url("/healthz")).code, 200);
  node.strings->snapshots_hang = false;
  EXPECT_EQ(node.AwaitJob(oldest)["progress"]["groups_done"], 20);
}

TEST(AdminApi, NamesWhatIsWrongWithARequest) {
  ServedCluster cluster(1, 1);
  struct Case {
    std::string method, path, body;
    long code;
    std::string words;
  };
  const std::vector<Case> cases{
      {"GET", "groups?limit=1001", "", 400, "'limit' must be a whole number from 0 to 1000"},
      {"GET", "groups?trouble=maybe", "", 400, "'trouble' must be one of false, true"},
      {"GET", "groups?limit=1&limit=2", "", 400, "'limit' is given twice"},
      {"GET", "groups?limt=%ff", "", 400, "unknown parameter 'limt'; this request takes offset"},
      {"GET", "groups/seven", "", 400, "'seven' is not a 64-bit number"},
      {"GET", "groups/18446744073709551616", "", 400, "is not a 64-bit number"},
      {"GET", "groups/9", "", 404, "9"},
      {"GET", "groups/9/location", "", 404, "9"},
      {"GET", "cluster?max_age_ms=-1", "", 400, "'max_age_ms' must be a whole number"},
      {"GET", "cluster/groups?member=0", "", 400, "'member' must be a whole number"},
      {"GET", "cluster/map?columns=0", "", 400, "'columns' must be a whole number from 1 to 256"},
      {"POST", "nodes/0/decommission", "", 400, "no node 0"},
      {"POST", "nodes/1/drain", R"({"undo": true})", 400, "unknown field 'undo'"},
      {"GET", "nothing", "", 404, "no path '/api/v1/nothing'"},
      {"GET", "drain", "", 405, "takes POST"},
      {"PUT", "settings", "", 405, "takes GET, PATCH"},
      {"POST", "drain", R"({"now": true})", 400, "unknown field 'now'; this request takes none"},
      {"POST", "drain?now=1", "", 400, "put 'now' in the body"},
      {"POST", "drain", "now=1", 400, "not JSON: parse error at line 1"},
      {"POST", "drain", "7", 400, "one JSON object"},
      {"POST", "drain", "{\"a\":" + std::string(10'000, '['), 400, "nothing nested"},
      {"POST", "groups/9/resign", "", 404, "9"},
      {"POST", "groups/9/rebuild", "", 404, "9"},
      {"POST", "trust", R"({"node": 1})", 400, "unknown field 'node'"},
      {"POST", "groups/0/transfer", "", 400, "'to' is missing"},
      {"POST", "groups/0/transfer", R"({"to": -1})", 400, "not '-1'"},
      {"POST", "groups/0/transfer", R"({"to": 1e999})", 400, "not JSON"},
      {"POST", "groups/0/transfer", R"({"to": 1, "to": 2})", 400, "'to' is given twice"},
      {"POST", "checkpoint", R"({"timeout_ms": 0})", 400, "'timeout_ms' must be"},
      {"POST", "members", R"({"change": "evict", "node": 1})", 400, "one of add_observer, "},
      {"POST", "members", R"({"change": "replace", "node": 1})", 400, "'replacement' is missing"},
      {"POST", "members", R"({"change": "remove", "node": 1, "replacement": 2})", 400,
       "unknown field 'replacement'"},
      {"POST", "backup", R"({"directory": "here"})", 400, "absolute path"},
      {"POST", "backup", R"({"directory": "here\u0000"})", 400, "zero bytes"},
  };
  for (const Case& bad : cases) {
    EXPECT_TRUE(Refused(cluster[1].Change(bad.path, bad.body, bad.method), bad.code, bad.words))
        << bad.path << " " << bad.body.substr(0, 80);
  }
  EXPECT_EQ(cluster[1].Get("jobs")["jobs"], Json::array());
  EXPECT_EQ(cluster[1].Get("status/")["drained"], false);
}

}  // namespace
}  // namespace synod::test
