// The routes for the cluster as a whole, against real clusters.

#include <future>

#include "admin/harness.h"
#include "support/sees_peers.h"

namespace synod::test {
namespace {

constexpr const char* kPatientJob = R"({"timeout_ms": 60000})";

void Placed(Options& options) {
  options.lease = std::chrono::milliseconds(500);
  options.replicas = 3;
}

// The cluster's report, once it is settled with so many nodes, and all are up.
Json AwaitSettled(const ServedNode& node, std::size_t nodes) {
  Json report;
  EXPECT_TRUE(Eventually([&] {
    report = node.Get("cluster");
    return report["settled"] == true && report["causes"].empty() && report["nodes"].size() == nodes;
  })) << report;
  return report;
}

TEST(AdminClusterApi, AnyNodeShowsEveryGroup) {
  ServedCluster cluster(3, 8, Placed, /*joiners=*/1);
  ServedNode& last = cluster[4];
  const Json report = AwaitSettled(last, 4);
  EXPECT_EQ(report["groups"]["total"], 8);
  EXPECT_EQ(report["placement"]["replicas"], 3);
  EXPECT_FALSE(report["events"].empty());
  for (const Json& node : report["nodes"]) {
    EXPECT_EQ(node["groups"], 6) << node;
    EXPECT_EQ(node["state"], "active");
    EXPECT_GT(node["disk_free_bytes"], 0);
  }

  EXPECT_EQ(last.Get("cluster/groups?member=1")["matched"], 6);
  EXPECT_EQ(last.Get("cluster/groups?order=id&offset=7")["groups"][0]["group"], "7");
  const Json elsewhere = last.Get("cluster/groups?elsewhere=true");
  ASSERT_EQ(elsewhere["total"], 2);
  const std::string id = elsewhere["groups"][0]["group"];
  EXPECT_EQ(last.Get("groups/" + id)["error"]["code"], "NotMember");
  EXPECT_EQ(last.Get("groups/" + id + "/location")["members"]["voters"], (Json{"1", "2", "3"}));

  const Json map = last.Get("cluster/map?columns=3");
  EXPECT_EQ(map["columns"][2]["first"], "6");
  EXPECT_EQ(map["columns"][2]["groups"], 2);
  int voters = 0;
  for (const Json& row : map["rows"]) voters += row["voters"][0].get<int>();
  EXPECT_EQ(voters, 3 * 3);
  EXPECT_EQ(last.Get("cluster/map?limit=1&offset=" + id)["rows"][3]["voters"], Json{0});
  EXPECT_EQ(last.Get("cluster/map?offset=18446744073709551615")["columns"], Json::array());

  ASSERT_TRUE(Eventually([&] {
    static_cast<void>(last.node->Propose(GroupId{5}, kPuppet, "x"));
    const Json load = last.Get("cluster?max_age_ms=200")["load"];
    return !load.is_null() && load["busiest"].size() == 1 && load["busiest"][0]["group"] == "5";
  }));
}

TEST(AdminClusterApi, DrainsAndDecommissionsAnotherNode) {
  ServedCluster cluster(3, 8, Placed, /*joiners=*/1);
  ServedNode& first = cluster[1];
  AwaitSettled(first, 4);
  ASSERT_EQ(first.RunJob("nodes/2/drain")["state"], "succeeded");
  EXPECT_EQ(cluster[2].Get("status")["drained"], true);
  EXPECT_EQ(first.Get("cluster/groups?master=2")["matched"], 0);
  ASSERT_EQ(first.RunJob("nodes/2/undrain")["state"], "succeeded");
  EXPECT_EQ(cluster[2].Get("status")["drained"], false);

  // While nothing moves, a decommission cannot end, and can be taken back.
  EXPECT_EQ(first.RunJob("placement/pause", kPatientJob)["result"], (Json{{"paused", true}}));
  const Reply held = first.Change("nodes/4/decommission");
  ASSERT_TRUE(Eventually([&] { return first.Get("cluster")["nodes"][3]["state"] == "leaving"; }));
  const Json late = first.RunJob("nodes/4/decommission", R"({"timeout_ms": 600})");
  EXPECT_EQ(late["error"]["code"], "DeadlineExceeded");
  EXPECT_EQ(first.Get("jobs/" + held.json()["job"].get<std::string>())["progress"]["groups"], 6);
  ASSERT_EQ(first.RunJob("nodes/4/recommission", kPatientJob)["state"], "succeeded");
  EXPECT_THAT(first.AwaitJob(held)["error"].dump(), HasSubstr("recommissioned"));
  EXPECT_EQ(first.RunJob("placement/resume", kPatientJob)["result"], (Json{{"paused", false}}));

  const Json done = first.RunJob("nodes/4/decommission");
  ASSERT_EQ(done["state"], "succeeded") << done;
  EXPECT_EQ(done["node"], "4");
  EXPECT_GE(done["progress"]["groups_done"], 6);
  EXPECT_EQ(first.Get("cluster/groups?member=4")["matched"], 0);
  AwaitSettled(first, 3);
  EXPECT_EQ(first.RunJob("nodes/3/decommission")["error"]["code"], "InvalidArgument");
  EXPECT_TRUE(
      Eventually([&] { return cluster[4].Get("cluster")["causes"][0]["kind"] == "retired"; }));
}

TEST(AdminClusterApi, ManagesACreatedGroupThatLivesElsewhere) {
  ServedCluster cluster(3, 1, ShortLease);
  for (const int id : {1, 2, 3}) ASSERT_TRUE(SeesPeers(*cluster[id].node, 2));
  const GroupId group = cluster[2].node->CreateGroup({{NodeId{2}, NodeId{3}}}).value();
  const std::string path = "groups/" + std::to_string(group.value());
  ServedNode& outsider = cluster[1];
  const Json moved = outsider.RunJob(path + "/transfer", R"({"to": 3, "timeout_ms": 60000})");
  EXPECT_EQ(moved["state"], "succeeded") << moved;
  EXPECT_TRUE(Eventually([&] { return outsider.Get(path + "/location")["master"] == "3"; }));
  EXPECT_EQ(outsider.Get("cluster")["groups"]["total"], 2);
  EXPECT_TRUE(Refused(outsider.Change("groups/" + std::to_string(group.value() + 1) + "/resign"),
                      404, "group"));

  ASSERT_EQ(outsider.RunJob(path + "/members", R"({"change": "remove", "node": 2})")["state"],
            "succeeded");
  ASSERT_TRUE(Eventually([&] { return outsider.Get("cluster")["nodes"][1]["left_groups"] == 1; }));
  EXPECT_EQ(outsider.RunJob("nodes/2/drop_left")["result"], (Json{{"groups", 1}}));
  EXPECT_EQ(outsider.Get("cluster")["nodes"][1]["left_groups"], 0);
}

TEST(AdminClusterApi, ANodeThatEndsNoCensusStillAnswers) {
  std::promise<void> entered;
  ServedCluster cluster(1, 1);
  ServedNode& node = cluster[1];
  std::promise<void> released;
  node.node->GetClusterStatusAsync(
      [&entered, release = released.get_future().share()](const Result<ClusterStatus>&) {
        entered.set_value();
        release.wait();
      });
  entered.get_future().wait();
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(Refused(Fetch("GET", node.Url("/api/v1/cluster")), 409, "too busy or stuck"));
  }
  EXPECT_EQ(node.Get("status")["groups"]["total"], 1);
  released.set_value();
  EXPECT_TRUE(Eventually([&] { return Fetch("GET", node.Url("/api/v1/cluster")).code == 200; }));
}

}  // namespace
}  // namespace synod::test
