"""synod-registry through silence, kills and restarts."""
import concurrent.futures
import signal
import time

from naming import call, hosts, must, on_instance, register, timing
from processes import eventually


def beat(node, service, port):
    assert must(on_instance(node, "PUT", service, port, "/beat"))["code"] == 10200


def test_the_silent_turn_unhealthy_and_go_while_beats_write_nothing(start):
    nodes = start("synod-registry", "--nobalance_masters")
    follower = nodes.others(nodes.master())[0]
    register(follower, "s", 1, metadata=timing(5000, 8000))
    register(follower, "s", 2, metadata=timing(200, 200), ephemeral="false")
    register(follower, "s", 3, metadata=timing(5000, 8000), healthy="false")

    def beating_until(what, condition):
        def attempt():
            beat(follower, "s", 3)
            return condition(hosts(follower, "s"))
        eventually(what, attempt)

    beating_until("a beat to heal", lambda listed: listed[3]["healthy"])
    before = time.monotonic()
    register(follower, "s", 1, metadata=timing(3000, 6000))
    instances = follower.group()["chosen_instance"]
    beating_until("sickness", lambda listed: not listed[1]["healthy"])
    assert time.monotonic() - before >= 3
    beating_until("removal", lambda listed: 1 not in listed)
    assert time.monotonic() - before >= 6
    assert [host["healthy"] for host in hosts(follower, "s").values()] == [True, True]
    assert follower.group()["chosen_instance"] - instances == 2


def test_a_change_of_master_does_not_expire_the_living(start):
    nodes = start("synod-registry", "--nobalance_masters")
    register(nodes[0], "s", 1, metadata=timing(3000, 3000))
    revision = must(call(nodes[0], "GET", "/service", "s"))["revision"]
    master = nodes.master()
    survivor = nodes.others(master)[0]
    # By now the others have not heard of it for longer than its timeout.
    for node, ends in [(master, True), (survivor, False)]:
        until = time.monotonic() + 3.5
        eventually("time", lambda: beat(node, "s", 1) or time.monotonic() > until)
        if ends:
            master.end()
    assert must(call(survivor, "GET", "/service", "s"))["revision"] == revision
    eventually("the dead to expire", lambda: not hosts(survivor, "s"))


def test_metadata_outlives_its_instance_for_the_grace_period(start):
    node, = start("synod-registry", "--grace_ms=2000", count=1)
    for service in ("back", "gone", "bare"):
        register(node, service, 1, ephemeral="false")
        must(on_instance(node, "PUT", service, 1, weight=7))
    must(call(node, "PUT", "/service", "gone", protectThreshold=0.5))
    before = time.monotonic()
    for service in ("back", "gone", "bare"):
        must(on_instance(node, "DELETE", service, 1))
        if service == "back":
            register(node, service, 1, ephemeral="false")
    eventually("the bare service to go", lambda: call(node, "GET", "/service", "bare")[0] == 400)
    assert time.monotonic() - before >= 4  # Once for the metadata, and once for the service.
    register(node, "gone", 1)
    assert [hosts(node, service)[1]["weight"] for service in ("back", "gone")] == [7, 1]
    assert must(call(node, "GET", "/service", "gone"))["protectThreshold"] == 0.5


def test_an_update_shortens_the_timeouts(start):
    node, = start("synod-registry", count=1)
    register(node, "s", 1, metadata=timing(600_000, 600_000))
    must(on_instance(node, "PUT", "s", 1, metadata=timing(200, 200)))
    eventually("the instance to go", lambda: not hosts(node, "s"))


def test_replicas_with_different_flags_expire_alike_after_a_restart_from_snapshots(start):
    nodes = start("synod-registry", "--grace_ms=3600000", "--nobalance_masters", "--retain_bytes=0")
    master = nodes.master()
    register(master, "s", 1, ephemeral="false")
    must(on_instance(master, "PUT", "s", 1, weight=7))
    before = master.group()["chosen_instance"]
    must(on_instance(master, "DELETE", "s", 1))
    eventually("the grace period to be logged",
               lambda: master.group()["chosen_instance"] >= before + 2)
    for node in nodes:
        assert not hosts(node, "s")
        node.command.append(f"--grace_ms={500 * node.number}")
    nodes.restart_from_snapshots()
    eventually("the service to go", lambda: call(master, "GET", "/service", "s")[0] == 400)
    register(master, "s", 1, ephemeral="false")
    assert [hosts(node, "s")[1]["weight"] for node in nodes] == [1] * 3
    master.ctl("compare")


def test_everything_survives_a_restart_of_all_from_snapshots(start):
    nodes = start("synod-registry", "--groups=4", "--retain_bytes=0")
    services = [f"s{i}" for i in range(16)]
    for i, service in enumerate(services):
        node = nodes[i % 3]
        for port in (1, 2):
            register(node, service, port, metadata=timing(600_000, 600_000), ephemeral=port == 1)
            must(on_instance(node, "PUT", service, port, weight=i, metadata={"né": f"\"{i}\n!"}))
        must(on_instance(node, "DELETE", service, 2))
        must(call(node, "PUT", "/service", service, protectThreshold=i / 16, metadata=f"i={i}",
                  selector={"type": "label", "expression": service}))
        must(call(node, "PUT", "/cluster", service, clusterName="east", checkPort=i))

    def dump(node):
        return [(must(call(node, "GET", "/service", s)), hosts(node, s)) for s in services]

    before = dump(nodes[0])
    nodes.restart_from_snapshots()
    assert [dump(node) for node in nodes] == [before] * 3
    register(nodes[1], "s5", 2)
    assert hosts(nodes[2], "s5")[2]["weight"] == 5
    late = must(call(nodes[2], "GET", "/instance/watch", "s5", revision=1))
    assert late["events"] is None and late["revision"] > before[5][0]["revision"]


def test_a_stop_does_not_wait_for_subscribers(start):
    node, = start("synod-registry", count=1)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(call, node, "GET", "/instance/watch", "s", revision=0,
                              timeout=120_000)
        assert not concurrent.futures.wait([waiting], 0.3).done
        node.end(signal.SIGTERM)
