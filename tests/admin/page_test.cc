// The status page in a browser.

#include <thread>

#include "admin/browser.h"
#include "support/free_port.h"
#include "support/sees_peers.h"

namespace synod::test {
namespace {

constexpr const char* kFirstRow = "#groups tr:first-child";

TEST(StatusPage, FindsTheStuckGroupsAmongTenThousand) {
  Browser browser;
  ServedCluster cluster(1, 10'000, [](Options& options) { options.cluster_name = "<i>ours</i>"; });
  ServedNode& node = cluster[1];
  const std::string markup =
      "<img src=x onerror=\"window.ran=1\"><script>window.ran=1</script>&lt;";
  node.Break(8642, "throw " + markup);
  node.Break(77, "fail no room for " + std::string(300, 'x'));

  browser.Open(node.Url("/"));
  ASSERT_TRUE(browser.Shows("#verdict", "2 of 10,000 groups are stuck on this node"));
  EXPECT_TRUE(browser.Shows(kFirstRow, "8642"));
  EXPECT_TRUE(browser.Shows(kFirstRow, markup));
  EXPECT_TRUE(browser.Shows("#identity", "<i>ours</i>"));
  EXPECT_TRUE(browser.Shows(kFirstRow + std::string(" code"),
                            "synodctl skip 8642 2.0 --admin=" + node.admin->address()));
  EXPECT_TRUE(browser.Shows(kFirstRow, "drops that command for good"));
  EXPECT_TRUE(browser.Shows("#groups tr:nth-child(2)", "no room for"));
  EXPECT_EQ(browser.Evaluate("document.querySelectorAll('#groups tr').length"), 50);
  EXPECT_EQ(browser.Evaluate("!window.ran && !document.querySelector('img, i, main script')"),
            true);
  EXPECT_EQ(browser.Evaluate("performance.getEntriesByType('resource').every("
                             "(entry) => entry.name.startsWith(location.origin))"),
            true);

  const auto look = [&](int width, const char* scheme) {
    browser.Call("Emulation.setDeviceMetricsOverride",
                 {{"width", width}, {"height", 800}, {"deviceScaleFactor", 1}, {"mobile", false}});
    browser.Call("Emulation.setEmulatedMedia",
                 {{"features", {{{"name", "prefers-color-scheme"}, {"value", scheme}}}}});
    EXPECT_LE(browser.Evaluate("document.documentElement.scrollWidth").get<int>(), width);
    return browser.Evaluate("getComputedStyle(document.body).backgroundColor");
  };
  EXPECT_NE(look(360, "dark"), look(1280, "light"));

  browser.Evaluate("document.querySelector('#next').click()");
  EXPECT_TRUE(browser.Shows("#range", "51–100 of 10,000"));
  browser.Evaluate("document.querySelector('#search').focus()");
  browser.Call("Input.insertText", {{"text", "9999"}});
  EXPECT_TRUE(browser.Shows("#range", "1–1 of 1"));
  EXPECT_TRUE(browser.Shows(kFirstRow, "9999"));

  // Details stay open while the figures change.
  browser.Evaluate("document.querySelector('summary').click()");
  ASSERT_TRUE(node.node->Checkpoint(GroupId{9999}).ok());
  EXPECT_TRUE(browser.Shows(kFirstRow + std::string(" dl"), "Checkpoint\nat "));

  // The map has 157 groups to a column, and then 3, and then one.
  EXPECT_TRUE(browser.Shows("#map-range", "groups 0 to 9999, 157 to a column"));
  const auto click_first_column = [&] {
    browser.Evaluate(
        "(row => row.dispatchEvent(new MouseEvent('click', {bubbles: true, "
        "clientX: row.getBoundingClientRect().left + 2})))(document.querySelector('#map svg'))");
  };
  click_first_column();
  ASSERT_TRUE(browser.Shows("#map-range", "groups 0 to 156, 3 to a column"));
  click_first_column();
  ASSERT_TRUE(browser.Shows("#map-range", "groups 0 to 2"));
  click_first_column();
  EXPECT_TRUE(browser.Shows("#map-cell", "Group 0: healthy; voters 1; master 1"));

  browser.Open(node.Url("/#show=trouble&offset=500"));
  EXPECT_TRUE(browser.Shows("#range", "1–2 of 2"));
}

TEST(StatusPage, ShowsNodesAndLoadAndSaysWhenTheNodeIsSilent) {
  Browser browser;
  ServedCluster cluster(3, 6, ShortLease);
  ServedNode& node = cluster[1];
  const AdminOptions options{.address = std::to_string(FreePorts(1)[0]), .metrics = node.metrics};
  ASSERT_TRUE(node.Serve(options).ok());
  browser.Open(node.Url("/"));
  ASSERT_TRUE(browser.Shows("#verdict", "All 6 groups are healthy"));
  EXPECT_TRUE(browser.Shows("#nodes", "Node 1 (this)"));
  EXPECT_TRUE(browser.Shows("#repairs", "repaired nothing"));

  // States that a real node is slow to reach, drawn and read before the next refresh.
  Json status = node.Get("status");
  const std::string markup = "<img src=x>";
  status["disk"] = {{"ok", false}, {"code", "DeadlineExceeded"}, {"message", "300 ms"}};
  status["directory"]["ok"] = false;
  status["problems"] = Json::array(
      {{{"kind", "directory"}, {"message", markup}, {"command", "synodctl trust --help"}}});
  status["repairs"].update({{"values", 2}, {"last", markup}});
  status["peers"][0].update({{"disk_slow", true}, {"release", markup}});
  const std::string drawn = browser.Evaluate("[showVerdict, showNodes].forEach((show) => show(" +
                                             status.dump() + ")), document.body.textContent");
  for (const std::string& text :
       {"Data directory: " + markup, "2 values. The last repair: " + markup,
        "release " + markup + " · version 0 · SMIDs 1disk slow",
        std::string("Disk is slow: 300 ms"), std::string("cannot use its data directory"),
        std::string("only reads")}) {
    EXPECT_THAT(drawn, HasSubstr(text));
  }

  // Known figures, again and again, because the page forgets them after 10 s.
  const std::jthread figures([&node](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const Metric& metric : ListMetrics()) {
        if (metric.name == "synod_commands_total") node.metrics->Record(metric, 1e6);
        if (metric.name == "synod_proposal_seconds") node.metrics->Record(metric, 0.2);
        if (metric.label_value == "wait") node.metrics->Record(metric, 7);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
  EXPECT_TRUE(browser.Shows("#load", "Proposal\t180 ms\t250 ms"));  // Its bucket is 100 to 250 ms.
  EXPECT_TRUE(browser.Shows("#load", "wait\t7.5 s"));
  EXPECT_TRUE(browser.Shows("#load .big", ","));
  EXPECT_GT(browser.Evaluate("document.querySelector('#load polygon').getBBox().height"), 90);

  cluster.Stop(3);
  EXPECT_TRUE(browser.Shows("#nodes tr:nth-child(3)", "down"));
  EXPECT_TRUE(browser.Shows("#verdict", "Not safe to stop"));
  EXPECT_TRUE(browser.Shows(".headline", "Node 3 has been down for "));
  EXPECT_TRUE(browser.Shows(".cause", "6 groups have a majority"));
  EXPECT_TRUE(browser.Shows(".cause code", "synodctl cluster --wait=healthy --admin="));
  EXPECT_TRUE(browser.Shows("#map .down", "Node 3"));
  EXPECT_TRUE(browser.Shows("#events", "node 3 is down"));
  EXPECT_TRUE(browser.Shows(kFirstRow, "Serves, with a member out"));
  EXPECT_TRUE(Eventually(
      [&] { return browser.Evaluate("document.querySelectorAll('.problem').length") == 0; }));

  // Without a census, the page has only the symptoms.
  const std::string alone =
      browser.Evaluate("showVerdict(" + node.Get("status").dump() + "), document.body.textContent");
  EXPECT_THAT(alone, HasSubstr("No answer from: node 3"));
  EXPECT_THAT(alone, HasSubstr("6 of 6 groups have warnings"));

  node.Break(4, "fail no room");
  EXPECT_TRUE(browser.Shows("#verdict", "1 of 6 groups is stuck"));
  EXPECT_TRUE(browser.Shows(kFirstRow, "no room"));

  node.admin.reset();
  EXPECT_TRUE(browser.Shows("#silence", "This node is not answering: no connection. What you see"));
  ASSERT_TRUE(node.Serve(options).ok());
  EXPECT_TRUE(Eventually(
      [&] { return browser.Evaluate("document.querySelector('#silence').hidden") == true; }));
}

// Grows a real node's answers to 256 nodes and 10,000 groups, and draws them. Node 200 is down, and
// node 201 runs release 1.0.
constexpr const char* kDrawLargeCluster = R"js((async () => {
  const [status, {cluster}] = await Promise.all([json("status"), fetchCluster()]);
  ++round;
  clearTimeout(timer);
  const markup = "<img src=x>";
  const range = (length, make) => Array.from({length}, (_, at) => make(at));
  const silent = {answered: false, disk_free_bytes: null, master_priority: null};
  cluster.nodes = range(256, (at) => ({...cluster.nodes[0], node: `${at + 1}`, zone: markup}));
  Object.assign(cluster.nodes[199], silent, {up: false, down_for_ms: 250_000});
  Object.assign(cluster.nodes[200], silent, {release: "1.0"});
  cluster.causes = [{kind: "node_down", severity: "warning", message: markup, detail: markup,
                     advice: "", command: "synodctl checkpoint", command_node: "7"}];
  cluster.events = [{time_unix_ms: 1, text: markup}];
  Object.assign(cluster.placement, {moves_left: 900, moves_done: 100, moves: range(500,
    (at) => ({group: `${at}`, from: "200", to: "7", reason: "dead_voter"}))});
  const map = {
    offset: 0,
    columns: range(64, (at) =>
      ({first: `${157 * at}`, last: `${157 * at + 156}`, groups: 157, health: "degraded"})),
    rows: cluster.nodes.map(({node}) => ({
      node, voters: range(64, (at) => (at * node) % 5),
      observers: range(64, () => 0), masters: range(64, () => 0)}))};
  showAll(status, {offset: 0, matched: 0, groups: []}, [], null, {cluster, map});
  return document.querySelectorAll("main *").length;
})())js";

TEST(StatusPage, ShowsTheBusiestGroupAndStaysSmallWithManyNodes) {
  Browser browser;
  ServedCluster cluster(1, 4);
  PNode& node = *cluster[1].node;
  browser.Open(cluster[1].Url("/"));
  ASSERT_TRUE(Eventually([&] {
    EXPECT_TRUE(node.Propose(GroupId{2}, kPuppet, "x", {.timeout = std::chrono::minutes(1)}).ok());
    return browser.Evaluate("document.querySelector('#busiest td').innerText") == "Group 2";
  }));
  EXPECT_TRUE(browser.Shows("#moves", "Placement is off"));

  const Json elements = browser.Evaluate(kDrawLargeCluster);
  ASSERT_TRUE(elements.is_number());
  EXPECT_LT(elements, 10'000);
  EXPECT_LT(browser.Evaluate("document.documentElement.scrollHeight"), 2500);
  EXPECT_TRUE(browser.Shows("#nodes tr:first-child", "down 4 min"));
  EXPECT_TRUE(browser.Shows("#node-count", "255 of 256 up"));
  EXPECT_TRUE(browser.Shows("#node-count", "release 1.0, version 0 on 1 node"));
  EXPECT_TRUE(browser.Shows("#map .down", "Node 200"));
  EXPECT_TRUE(browser.Shows("#moves", "500 under way, 900 left, 100 done"));
  EXPECT_TRUE(browser.Shows("#moves tr", "node 200 → node 7"));
  EXPECT_TRUE(browser.Shows(".cause", "synodctl checkpoint with the --admin of node 7"));
  for (const char* part : {".headline", ".cause", "#events"}) {
    EXPECT_TRUE(browser.Shows(part, "<img src=x>"));
  }
  EXPECT_EQ(
      browser.Evaluate("byId('nodes').textContent.includes('<img') && !document.images.length"),
      true);
}

TEST(StatusPage, MarksPeersThatAreNoMembersAndJudgesNoneBeforeTheFounding) {
  Browser browser;
  ServedCluster waiting(0, 1, {}, 2);
  browser.Open(waiting[1].Url("/"));
  ASSERT_TRUE(browser.Shows("#nodes tr:nth-child(2)", "see “Not ready”"));
  EXPECT_TRUE(browser.Shows("#verdict", "Not ready: "));
  EXPECT_EQ(browser.Evaluate("document.body.innerText.includes('No answer from')"), false);
  EXPECT_TRUE(browser.Shows("#footer", "has not founded or joined a cluster yet"));

  // Node 2 stays an observer of one group.
  ServedCluster cluster(3, 2, ShortLease);
  for (const int id : {1, 2, 3}) ASSERT_TRUE(SeesPeers(*cluster[id].node, 2));
  const auto change = [&](const std::string& path, const std::string& kind, int node) {
    return cluster[1].RunJob(path, Json{{"change", kind}, {"node", node}}.dump())["state"];
  };
  ASSERT_EQ(change("members", "remove", 3), "succeeded");
  ASSERT_EQ(change("groups/0/members", "demote", 2), "succeeded");
  ASSERT_EQ(change("groups/1/members", "remove", 2), "succeeded");
  browser.Open(cluster[1].Url("/"));
  ASSERT_TRUE(browser.Shows("#nodes tr:nth-child(3)", ", no member"));
  EXPECT_EQ(
      browser.Evaluate("document.querySelector('#nodes').innerText.match(/no member/g).length"), 1);

  // A node without groups cannot tell who is a member.
  ASSERT_TRUE(Eventually([&] { return cluster[3].Get("status")["groups"]["total"] == 0; }));
  EXPECT_EQ(cluster[3].Get("status")["peers"].at(0)["no_member"], false);
}

TEST(StatusPage, AForeignPageCanChangeAndReadNothing) {
  Browser browser;
  ServedCluster cluster(1, 1);
  ServedNode& node = cluster[1];
  // Any document of another origin will do, and this one has no policy that would hold it back.
  const auto other = AdminServer::Start(*node.node, {.address = "0"}).value();
  browser.Open("http://" + other->address() + "/healthz");
  ASSERT_TRUE(browser.Shows("body", "ok"));
  browser.Evaluate(
      "window.api = " + Json(node.Url("/api/v1/")).dump() + "; window.change = " +
      Json{{"method", "POST"}, {"headers", {{"Authorization", std::string("Bearer ") + kToken}}}}
          .dump());
  const auto outcome = [&](const std::string& call) {
    return browser.Evaluate(call + ".then((answer) => answer.type, (error) => error.name)");
  };
  EXPECT_EQ(outcome("fetch('/api/v1/status')"), "basic");
  EXPECT_EQ(outcome("fetch(api + 'status')"), "TypeError");
  EXPECT_EQ(outcome("fetch(api + 'status', {mode: 'no-cors'})"), "TypeError");
  EXPECT_EQ(outcome("fetch(api + 'drain', change)"), "TypeError");  // Even with the token.
  EXPECT_EQ(outcome("fetch(api + 'drain', {...change, mode: 'no-cors'})"), "TypeError");
  browser.Evaluate(
      "document.body.appendChild(Object.assign(document.createElement('form'), "
      "{method: 'POST', action: api + 'drain'})).submit()");
  EXPECT_TRUE(browser.Shows("body", "the request comes from another origin"));

  const std::string& address = node.admin->address();
  browser.Open(std::string("http://") + Browser::kForeignName + address.substr(address.find(':')) +
               "/api/v1/status");
  EXPECT_TRUE(browser.Shows("body", "does not go by the host name 'foreign.test'"));
  EXPECT_EQ(node.node->GetNodeStatus().value().master_priority, 1U);
}

}  // namespace
}  // namespace synod::test
