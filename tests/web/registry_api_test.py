"""Each route of synod-registry."""
import concurrent.futures

import pytest

from naming import call, hosts, must, on_instance, refusal, register, timing


@pytest.fixture(scope="module")
def nodes(start_shared):
    return start_shared("synod-registry", "--groups=4")


@pytest.fixture
def node(nodes):
    return nodes[0]


def test_an_instance_is_listed_on_every_node_until_it_leaves(nodes, node):
    register(node, "a", 1, weight=2.5, metadata={"k": "v"})
    register(node, "DEFAULT_GROUP@@a", 2, clusterName="east", healthy="false", groupName="ignored")
    register(node, "a", 3, enable="false")
    register(node, "a", 4, groupName="other")
    register(node, "a", 5, namespaceId="other")
    for each in nodes:
        assert list(hosts(each, "a")) == [1, 2]
    assert list(hosts(node, "a", clusters="east,west")) == [2]
    assert list(hosts(node, "a", healthyOnly="true")) == [1]
    reply = must(call(node, "GET", "/instance/list", "a", clusters="east"))
    assert (reply["name"], reply["clusters"]) == ("DEFAULT_GROUP@@a", "east")
    host = must(on_instance(node, "GET", "a", 1))
    assert (host["instanceId"], host["weight"], host["metadata"]) == (
        "192.0.2.1#1#DEFAULT#DEFAULT_GROUP@@a", 2.5, {"k": "v"})
    for _ in range(2):
        assert must(on_instance(node, "DELETE", "a", 1)) == "ok"
    assert on_instance(nodes[1], "GET", "a", 1)[0] == 404


def test_instance_metadata_lies_over_what_was_registered(node):
    def shown(port=1):
        host = must(on_instance(node, "GET", "b", port))
        return host["weight"], host["enabled"], host["metadata"]

    assert "no such service" in refusal(on_instance(node, "PUT", "b", 1))
    for port in (1, 2):
        register(node, "b", port, weight=2, metadata="own=1,both=1", ephemeral=port == 1)
    must(on_instance(node, "PUT", "b", 1, weight=3, metadata="both=2,laid=2"))
    assert shown() == (3, True, {"own": "1", "both": "2", "laid": "2"})
    must(on_instance(node, "PATCH", "b", 1, enabled="false"))
    register(node, "b", 1, weight=9, metadata="own=9")
    assert shown() == (3, False, {"own": "9", "both": "2", "laid": "2"})
    must(on_instance(node, "PATCH", "b", 1, metadata="new=3"))
    assert shown() == (3, False, {"own": "9", "new": "3"})
    assert "no instance" in refusal(on_instance(node, "PATCH", "b", 7, weight=1))

    def batch(method, **parameters):
        return must(call(node, method, "/instance/metadata/batch", "b", **parameters))["updated"]

    ids = ["192.0.2.1:1:DEFAULT", "192.0.2.1:2:DEFAULT"]
    assert batch("PUT", metadata="all=4") == ids
    assert batch("PUT", metadata="disk=5", consistencyType="persist") == ids[1:]
    assert batch("DELETE", metadata="new=", instances=[{"ip": "192.0.2.1", "port": 1},
                                                       {"ip": "192.0.2.1", "port": 7}]) == ids[:1]
    assert shown() == (3, False, {"own": "9", "all": "4"})
    assert shown(2) == (2, True, {"own": "1", "both": "1", "all": "4", "disk": "5"})

    must(on_instance(node, "PUT", "b", 2, metadata={"big": "x" * 20_000}))
    assert "32 KiB" in refusal(
        call(node, "PUT", "/instance/metadata/batch", "b", metadata={"more": "x" * 20_000}))
    assert "more" not in shown()[2]


def test_one_batch_cannot_multiply_without_bound(node):
    for port in range(150):
        register(node, "wide", port)
    assert "4 MiB" in refusal(
        call(node, "PUT", "/instance/metadata/batch", "wide", metadata={"k": "x" * 30_000}))
    assert hosts(node, "wide")[1]["metadata"] == {}


def test_updates_may_set_preserved_keys(node):
    def timers():
        host = hosts(node, "p")[1]
        told = must(on_instance(node, "PUT", "p", 1, "/beat"))["clientBeatInterval"]
        assert told == host["instanceHeartBeatInterval"]
        return told, host["instanceHeartBeatTimeOut"], host["ipDeleteTimeout"]

    def batch(method, metadata):
        return call(node, method, "/instance/metadata/batch", "p", metadata=metadata)

    # Spring Cloud registers with this key, and an update sends back what it has read.
    metadata = {"preserved.register.source": "SPRING_CLOUD", **timing("70000", "80000")}
    register(node, "p", 1, metadata=metadata)
    metadata["preserved.heart.beat.interval"] = "300"
    must(on_instance(node, "PUT", "p", 1, metadata=metadata))
    assert hosts(node, "p")[1]["metadata"] == metadata
    assert timers() == (300, 70000, 80000)
    must(on_instance(node, "PATCH", "p", 1, metadata="preserved.ip.delete.timeout=90000"))
    must(batch("PUT", "preserved.heart.beat.interval=400"))
    assert timers() == (400, 70000, 90000)
    must(batch("DELETE", "preserved.ip.delete.timeout=any"))

    assert "must not be below" in refusal(
        on_instance(node, "PUT", "p", 1, metadata="preserved.heart.beat.timeout=4000"))
    bad = "preserved.heart.beat.timeout=15s"
    for answer in (on_instance(node, "PUT", "p", 1, metadata=bad),
                   on_instance(node, "PATCH", "p", 1, metadata=bad), batch("PUT", bad)):
        assert "preserved.heart.beat.timeout is '15s'" in refusal(answer)
    assert timers() == (400, 70000, 80000)

    must(on_instance(node, "DELETE", "p", 1))
    back = must(call(node, "PUT", "/instance/beat", "p", beat={"ip": "192.0.2.1", "port": 1}))
    assert back["clientBeatInterval"] == 400


def test_a_busy_neighbour_does_not_cost_a_quiet_service_its_events(start):
    node, = start("synod-registry", count=1)
    register(node, "quiet", 1)
    for port in range(65):
        register(node, "busy", port)
    for _ in range(64):
        must(call(node, "PUT", "/instance/metadata/batch", "busy", metadata="k=v"))
    register(node, "quiet", 2)
    assert len(must(call(node, "GET", "/instance/watch", "quiet", revision=1))["events"]) == 1
    assert must(call(node, "GET", "/instance/watch", "busy", revision=2))["events"] is None


def test_a_service_is_made_changed_and_deleted(node):
    assert "no such service" in refusal(call(node, "PUT", "/service", "c", protectThreshold=0))
    selector = {"type": "label", "expression": "x"}
    must(call(node, "POST", "/service", "c", metadata="a=1", selector=selector))
    assert "already exists" in refusal(call(node, "POST", "/service", "c"))
    assert "persistent" in refusal(on_instance(node, "POST", "c", 1))
    register(node, "c", 1, ephemeral="false")
    made = must(call(node, "GET", "/service", "c"))
    assert (made["metadata"], made["selector"]) == ({"a": "1"}, selector)

    must(call(node, "PUT", "/cluster", "c", clusterName="east", metadata="old=1"))
    must(call(node, "PUT", "/cluster", "c", clusterName="east", metadata="zone=e"))
    assert "protectThreshold is missing" in refusal(call(node, "PUT", "/service", "c"))
    must(call(node, "PUT", "/service", "c", protectThreshold=0.5, metadata="b=2"))
    changed = must(call(node, "GET", "/service", "c"))
    assert (changed["protectThreshold"], changed["metadata"], changed["selector"]) == (
        0.5, {"b": "2"}, {"type": "none"})
    assert [(cluster["name"], cluster["metadata"]) for cluster in changed["clusters"]] == [
        ("DEFAULT", {}), ("east", {"zone": "e"})]
    assert changed["revision"] > made["revision"]

    assert "has instances" in refusal(call(node, "DELETE", "/service", "c"))
    must(on_instance(node, "DELETE", "c", 1))
    must(call(node, "DELETE", "/service", "c"))
    assert "no such service" in refusal(call(node, "GET", "/service", "c"))


def test_the_threshold_offers_the_unhealthy_too(node):
    register(node, "d", 1)
    register(node, "d", 2, healthy="false")
    for threshold, offered in [(0.4, [1]), (0.5, [1, 2])]:
        must(call(node, "PUT", "/service", "d", protectThreshold=threshold))
        assert list(hosts(node, "d", healthyOnly="true")) == offered


def test_services_of_all_groups_are_listed_in_pages(node):
    names = [f"s{i:02}" for i in range(20)]
    for name in names:
        register(node, name, 1, namespaceId="paged")
    pages = [must(call(node, "GET", "/service/list", "", namespaceId="paged", pageNo=page,
                       pageSize=15))
             for page in (1, 2, 3)]
    assert pages == [{"count": 20, "doms": part} for part in (names[:15], names[15:], [])]


def test_a_beat_registers_only_if_it_describes_the_instance(node):
    assert must(on_instance(node, "PUT", "e", 1, "/beat"))["code"] == 20404
    beat = {"ip": "192.0.2.1", "port": 1, "cluster": "east", "weight": 2,
            "metadata": {"preserved.heart.beat.interval": "700"}}
    reply = must(call(node, "PUT", "/instance/beat", "e", beat=beat))
    assert (reply["code"], reply["clientBeatInterval"]) == (10200, 700)
    assert must(on_instance(node, "PUT", "e", 1, "/beat", clusterName="east"))["code"] == 10200
    assert hosts(node, "e")[1]["weight"] == 2
    assert "must not be below" in refusal(
        on_instance(node, "POST", "e", 1, metadata="preserved.heart.beat.timeout=4000"))


def test_a_subscriber_waits_for_a_change_and_gets_its_events(nodes, node):
    def watch(revision, timeout=50_000):
        return must(call(nodes[1], "GET", "/instance/watch", "f", revision=revision,
                         timeout=timeout))

    quiet = watch(0, timeout=50)
    assert (quiet["revision"], quiet["events"]) == (0, [])
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(watch, 0)
        register(node, "unrelated", 1)
        assert not concurrent.futures.wait([waiting], 0.2).done
        register(node, "f", 1)
        first = waiting.result(20)
    assert [host["port"] for host in first["hosts"]] == [1]
    must(on_instance(node, "PATCH", "f", 1, weight=2))
    must(call(node, "PUT", "/service", "f", protectThreshold=0))
    must(on_instance(node, "DELETE", "f", 1))
    events = watch(first["revision"])["events"]
    assert [(event["kind"], event["operation"]) for event in events] == [
        ("instanceMetadata", "change"), ("serviceMetadata", "change"), ("instance", "delete")]
