"""Each action and message of synod-overseer."""
import collections

import pytest

from processes import eventually
from solr import act, cluster, must, refusal, send, state_of

HOSTS = [f"host{i}:8983_solr" for i in range(3)]


@pytest.fixture(scope="module")
def nodes(start_shared):
    return start_shared("synod-overseer", "--groups=2")


@pytest.fixture
def node(nodes):
    node = nodes.others(nodes.master())[0]
    for host in HOSTS:
        must(send(node, {"operation": "join", "node_name": host}))
    yield node
    for name in must(act(node, "LIST"))["collections"]:
        must(act(node, "DELETE", name=name))
    assert cluster(node)["collections"] == {}


def shards(node, name="c"):
    return cluster(node)["collections"][name]["shards"]


def replicas(node, shard="shard1"):
    return shards(node)[shard]["replicas"]


def tell(node, operation, **fields):
    return send(node, {"operation": operation, "collection": "c", "shard": "shard1", **fields})


def test_create_spreads_replicas_and_divides_the_hashes(node):
    must(act(node, "create", name="c", numShards=3, replicationFactor=2, maxShardsPerNode=2,
             collection__configName="mine", property__owner="me"))
    collection = cluster(node)["collections"]["c"]
    assert (collection["configName"], collection["property.owner"]) == ("mine", "me")
    assert [shard["range"] for shard in collection["shards"].values()] == [
        "80000000-d554ffff", "d5550000-2aa9ffff", "2aaa0000-7fffffff"]
    places = [{replica["node_name"] for replica in shard["replicas"].values()}
              for shard in collection["shards"].values()]
    assert [len(hosts) for hosts in places] == [2, 2, 2]
    assert collections.Counter(sum(map(list, places), [])) == dict.fromkeys(HOSTS, 2)
    assert replicas(node)["core_node1"] == {
        "core": "c_shard1_replica_n1", "node_name": HOSTS[0], "state": "down", "type": "NRT",
        "base_url": "http://host0:8983/solr"}

    must(act(node, "CREATE", name="d", numShards=2, createNodeSet="EMPTY",
             collection__configName=""))
    assert cluster(node)["collections"]["d"]["configName"] == "_default"
    assert [(shard["range"], shard["replicas"]) for shard in shards(node, "d").values()] == [
        ("80000000-ffffffff", {}), ("0-7fffffff", {})]
    assert must(act(node, "LIST"))["collections"] == ["c", "d"]
    part = must(act(node, "CLUSTERSTATUS", collection="d", shard="shard2"))["cluster"]
    assert list(part["collections"]) == ["d"]
    assert list(part["collections"]["d"]["shards"]) == ["shard2"]
    assert part["live_nodes"] == HOSTS


@pytest.mark.parametrize("action, parameters, message", [
    ("", {}, "action is missing"),
    ("RELOAD", {}, "'reload' is no known action"),
    ("STATE", {}, "/overseer/messages"),
    ("LIST", {"wt": "xml"}, "wt is 'xml', not json"),
    ("CREATE", {"name": "a/b", "numShards": 1}, "name is 'a/b'"),
    ("CREATE", {"name": "x"}, "numShards is missing"),
    ("CREATE", {"name": "x", "numShards": "two", "async": "early"}, "numShards is 'two'"),
    ("CREATE", {"name": "x", "router.name": "implicit"}, "shards is missing"),
    ("CREATE", {"name": "x", "numShards": 1, "async": -1}, "async cannot be -1"),
    ("CREATE", {"name": "x", "numShards": 1, "replicationFactor": 1, "nrtReplicas": 2}, "differ"),
    ("CREATE", {"name": "x", "numShards": 1, "nrtReplicas": 0, "pullReplicas": 1}, "cannot lead"),
    ("CREATE", {"name": "x", "numShards": 999, "nrtReplicas": 99, "async": "a"}, "10000 replicas"),
    ("CREATE", {"name": "x", "numShards": 1, "createNodeSet": "n" * 201}, "200 bytes"),
    ("CREATE", {"name": "x", "numShards": 4, "maxShardsPerNode": 1}, "maxShardsPerNode is 1"),
    ("CREATE", {"name": "x", "numShards": 1, "createNodeSet": "gone"}, "gone is not live"),
    ("CREATE", {"name": "c", "numShards": 1}, "already exists"),
    ("DELETE", {"name": "x"}, "there is no collection x"),
    ("CREATESHARD", {"collection": "c", "shard": "s"}, "implicit router"),
    ("DELETESHARD", {"collection": "c", "shard": "shard1"}, "is active"),
    ("ADDREPLICA", {"collection": "c", "shard": "s"}, "there is no shard c/s"),
    ("ADDREPLICA", {"collection": "c", "_route_": "k"}, "implicit router"),
    ("DELETEREPLICA", {"collection": "c", "shard": "shard1"}, "either replica or count"),
    ("DELETEREPLICA", {"collection": "c", "shard": "shard1", "count": 1}, "must leave one"),
    ("BALANCESHARDUNIQUE", {"collection": "c", "property": "p"}, "shardUnique=true"),
    ("MODIFYCOLLECTION", {"collection": "c"}, "give maxShardsPerNode"),
    ("MIGRATESTATEFORMAT", {"collection": "x"}, "there is no collection x"),
    ("CLUSTERSTATUS", {"collection": "x"}, "there is no collection x"),
    ("DELETESTATUS", {}, "either requestid or flush"),
    ("DELETESTATUS", {"requestid": "1", "flush": "true"}, "either requestid or flush"),
])
def test_a_refusal_names_its_cause_and_changes_nothing(node, action, parameters, message):
    must(act(node, "CREATE", name="c", numShards=1))
    before = cluster(node)
    assert message in refusal(act(node, action, **parameters))
    must(act(node, "MIGRATESTATEFORMAT", collection="c"))
    assert cluster(node) == before


def test_a_node_takes_any_number_of_replicas_by_default(node):
    must(act(node, "CREATE", name="c", numShards=4, replicationFactor=2))
    must(act(node, "ADDREPLICA", collection="c", shard="shard1"))
    assert collections.Counter(replica["node_name"] for shard in shards(node).values()
                               for replica in shard["replicas"].values()) == dict.fromkeys(HOSTS, 3)


def test_a_large_collection_record_is_not_copied_for_each_replica(node):
    must(act(node, "CREATE", name="c", numShards=1000, maxShardsPerNode=-1, rule="x" * 50_000))
    assert len(shards(node)) == 1000


def test_shards_come_and_go_with_the_implicit_router(node):
    must(act(node, "CREATE", name="c", router__name="implicit", shards="a, b", maxShardsPerNode=-1))
    must(act(node, "CREATESHARD", collection="c", shard="new", tlogReplicas=1))
    must(act(node, "ADDREPLICA", collection="c", _route_="new", type="pull"))
    must(act(node, "DELETESHARD", collection="c", shard="a"))
    assert {name: shard["range"] for name, shard in shards(node).items()} == {
        "b": None, "new": None}
    assert [replica["type"] for replica in replicas(node, "new").values()] == [
        "NRT", "TLOG", "PULL"]
    must(act(node, "CREATESHARD", collection="c", shard="a", createNodeSet="EMPTY"))
    assert replicas(node, "a") == {}


def test_replicas_come_and_go(node):
    shard = {"collection": "c", "shard": "shard1"}
    must(act(node, "CREATE", name="c", numShards=1, replicationFactor=3))
    must(act(node, "MODIFYCOLLECTION", collection="c", maxShardsPerNode=1))
    assert "maxShardsPerNode" in refusal(act(node, "ADDREPLICA", **shard))
    must(act(node, "ADDREPLICA", **shard, node=HOSTS[1]))
    assert replicas(node)["core_node4"]["node_name"] == HOSTS[1]
    must(tell(node, "leader", core_node_name="core_node1"))
    must(tell(node, "state", core_node_name="core_node2", state="active"))
    assert "is not down" in refusal(
        act(node, "DELETEREPLICA", **shard, replica="core_node2", onlyIfDown="true"))
    must(act(node, "DELETEREPLICA", **shard, count=2))
    assert list(replicas(node)) == ["core_node1", "core_node2"]
    must(act(node, "DELETEREPLICA", **shard, replica="core_node2"))
    must(tell(node, "deletecore", core_node_name="core_node1"))
    assert replicas(node) == {}


def test_properties(node):
    def holders(name):
        return [(replica_name, replica["node_name"]) for shard in shards(node).values()
                for replica_name, replica in shard["replicas"].items() if name in replica]

    def add(replica, name, **more):
        return act(node, "ADDREPLICAPROP", collection="c", shard="shard1", replica=replica,
                   property=name, property__value="true", **more)

    must(act(node, "CREATE", name="c", numShards=3, replicationFactor=3, maxShardsPerNode=3))
    for replica in ("core_node1", "core_node2"):
        must(add(replica, "rack"))
        must(add(replica, "preferredLeader"))
    assert len(holders("property.rack")) == 2
    assert "always unique" in refusal(add("core_node1", "preferredLeader", shardUnique="false"))
    assert "there is no replica" in refusal(add("core_node99", "preferredLeader"))
    assert holders("property.preferredleader") == [("core_node2", HOSTS[1])]
    must(act(node, "DELETEREPLICAPROP", collection="c", shard="shard1", replica="core_node1",
             property="property.rack"))
    assert holders("property.rack") == [("core_node2", HOSTS[1])]

    balance = {"collection": "c", "property": "preferredLeader"}
    must(act(node, "BALANCESHARDUNIQUE", **balance, onlyactivenodes="false"))
    balanced = holders("property.preferredleader")
    assert sorted(host for _, host in balanced) == HOSTS and balanced[0][0] == "core_node2"
    must(tell(node, "state", core_node_name="core_node3", state="active"))
    must(act(node, "BALANCESHARDUNIQUE", **balance))
    assert holders("property.preferredleader") == [("core_node3", HOSTS[2])]


def test_modifying_moves_no_replica(node):
    must(act(node, "CREATE", name="c", numShards=1, policy="old"))
    must(act(node, "MODIFYCOLLECTION", collection="c", replicationFactor=3, policy=""))
    collection = cluster(node)["collections"]["c"]
    assert collection["replicationFactor"] == "3" and "policy" not in collection
    assert len(replicas(node)) == 1


def test_internal_messages(node):
    must(act(node, "CREATE", name="c", numShards=1, replicationFactor=2))
    for name in ("core_node2", "core_node1"):
        must(tell(node, "STATE", core_node_name=name, state="Active"))
        must(tell(node, "leader", core_node_name=name))
    assert [(r["state"], r.get("leader")) for r in replicas(node).values()] == [
        ("active", "true"), ("active", None)]
    must(node.call("POST", "/overseer/messages", {"operation": "downnode", "node_name": HOSTS[0]}))
    assert [(r["state"], r.get("leader")) for r in replicas(node).values()] == [
        ("down", None), ("active", None)]
    assert cluster(node)["live_nodes"] == HOSTS[1:]

    for hashes in ("0-1", "5-6"):
        must(tell(node, "addroutingrule", routeKey="a!", range=hashes, targetCollection="d",
                  expireAt=7))
    assert shards(node)["shard1"]["routingRules"] == {
        "a!": {"routeRanges": "0-1,5-6", "targetCollection": "d", "expireAt": "7"}}
    must(tell(node, "removeroutingrule", routeKey="a!"))
    assert shards(node)["shard1"]["routingRules"] == {}

    update = {"operation": "updateshardstate", "collection": "c", "shard1": "inactive"}
    assert "no shard c/shard9" in refusal(send(node, {**update, "shard9": "active"}))
    assert shards(node)["shard1"]["state"] == "active"
    must(send(node, update))
    must(act(node, "DELETESHARD", collection="c", shard="shard1"))
    assert "message 2: " in refusal(send(node, [update, {"operation": "state"}]))
    assert "same async id" in refusal(send(node, [{**update, "async": "twice"}] * 2))
    assert "at most 1000" in refusal(send(node, [update] * 1001))
    assert "64 KiB" in refusal(send(node, {**update, "operation": "quit", "x": "x" * 2**16}))


def test_tasks(node):
    def create(request_id):
        return must(act(node, "CREATE", name="c", numShards=1, **{"async": request_id}))

    before = must(act(node, "OVERSEERSTATUS"))["collection_operations"].get("create", {})
    assert [create("one")["requestid"], create("two")["requestid"]] == ["one", "two"]
    assert "exists already" in create("one")["error"]
    eventually("the second to fail", lambda: state_of(node, "two") == "failed")
    assert must(act(node, "REQUESTSTATUS", requestid="one"))["success"]["replicas"] == 1
    assert "already exists" in must(act(node, "REQUESTSTATUS", requestid="two"))["exception"]["msg"]
    after = must(act(node, "OVERSEERSTATUS"))["collection_operations"]["create"]
    assert [after[name] - before.get(name, 0) for name in ("requests", "errors")] == [1, 1]
    assert after["avgTimePerRequest"] > 0 and "already exists" in after["recent_failures"][-1]

    assert "removed" in must(act(node, "DELETESTATUS", requestid="one"))["status"]
    assert "not found" in must(act(node, "DELETESTATUS", requestid="one"))["status"]
    assert [state_of(node, "one"), state_of(node, "two")] == ["notfound", "failed"]
    must(act(node, "DELETESTATUS", flush="true"))
    assert state_of(node, "two") == "notfound"


def test_quit_hands_the_work_to_another_node(nodes, node):
    former = nodes.master()
    must(send(node, {"operation": "quit"}))
    eventually("another overseer",
               lambda: must(act(node, "OVERSEERSTATUS"))["leader"] not in ("0", str(former.number)))
    must(act(former, "CREATE", name="c", numShards=1))


def test_a_node_serves_only_while_it_holds_the_group(start):
    nodes = start("synod-overseer", count=1)
    member, joiner = nodes[0], nodes.add_joiner()
    for name in ("a", "b"):
        joining = {"operation": "join", "node_name": name}
        eventually("a refusal", lambda: act(joiner, "LIST")[0] == 503)
        assert send(joiner, joining)[0] == 503
        assert name not in cluster(member)["live_nodes"]
        member.ctl("members", "add", "2")
        eventually("the group to arrive", joiner.is_ready)
        must(send(joiner, joining))
        assert cluster(joiner) == cluster(member)
        member.ctl("members", "remove", "2")
