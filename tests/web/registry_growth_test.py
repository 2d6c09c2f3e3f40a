"""synod-registry on nodes that hold only some of the groups, or none."""
import concurrent.futures
import itertools
import shutil
import threading
import time

from naming import call, hosts, must, on_instance, register, timing
from processes import eventually

GROUPS = 8
SERVICES = [f"s{i}" for i in range(16)]


def watch(node, service, revision):
    return must(call(node, "GET", "/instance/watch", service, revision=revision, timeout=100_000))


def listed(node, service):
    return must(call(node, "GET", "/instance/list", service))


def held(node):
    return {group for group in range(GROUPS)
            if str(node.number) in map(str, node.group(group)["members"]["voters"])}


def test_three_nodes_grow_to_five_while_clients_register_and_wait(start):
    nodes = start("synod-registry", f"--groups={GROUPS}", "--replicas=3")
    for service in SERVICES:
        register(nodes[0], service, 0, ephemeral="false")
    known = {service: listed(nodes[0], service)["revision"] for service in SERVICES}
    done = threading.Event()

    def keep_registering():
        for port in range(1, 10_000):
            register(nodes[port % 3], f"busy{port % GROUPS}", port, ephemeral="false")
            if done.wait(0.02):
                break
        return port

    def even():
        shares = [len(held(node)) for node in nodes]
        return sum(shares) == 3 * GROUPS and max(shares) - min(shares) <= 1

    with concurrent.futures.ThreadPoolExecutor(1 + len(SERVICES)) as pool:
        waiting = {service: pool.submit(watch, node, service, known[service])
                   for service, node in zip(SERVICES, itertools.cycle(nodes))}
        load = pool.submit(keep_registering)
        try:
            for _ in range(2):
                nodes.add_joiner()
            eventually("even shares", even)
            assert not any(poll.done() for poll in waiting.values())
        finally:
            done.set()
            for service in SERVICES:
                register(nodes[-1], service, 1, ephemeral="false")
        for poll in waiting.values():
            assert [host["port"] for host in poll.result(30)["hosts"]] == [0, 1]
        last = load.result()

    for node in nodes:
        ports = [port for group in range(GROUPS) for port in hosts(node, f"busy{group}")]
        assert sorted(ports) == list(range(1, last + 1))
        names = must(call(node, "GET", "/service/list", "", pageNo=1, pageSize=100))["doms"]
        assert [name for name in names if name.startswith("s")] == sorted(SERVICES)


def test_a_node_without_groups_answers_like_a_member(start):
    nodes = start("synod-registry", "--groups=2", "--client_memory=1MiB", count=1)
    member, outsider = nodes[0], nodes.add_joiner()
    for port in range(1, 9):  # More than a first query has room for.
        register(outsider, "s", port, ephemeral="false", metadata={"né": "x" * 8000})
    before = listed(outsider, "s")["revision"]
    must(on_instance(outsider, "PUT", "s", 1, weight=0.25,
                     metadata={"over": "\"laid\"", "preserved.heart.beat.interval": "900"}))
    must(call(outsider, "PUT", "/service", "s", protectThreshold=0.1))
    must(on_instance(outsider, "DELETE", "s", 2))

    def answers(node):
        news = watch(node, "s", before)
        assert abs(news.pop("lastRefTime") / 1000 - time.time()) < 600
        return [news, call(node, "GET", "/service", "s"), call(node, "GET", "/service", "none"),
                *(on_instance(node, "GET", "s", port) for port in (1, 2)),
                *(on_instance(node, "PUT", "s", port, "/beat") for port in (1, 2)),
                call(node, "GET", "/service/list", "", pageNo=1, pageSize=9)]

    assert answers(outsider) == answers(member)
    assert [event["kind"] for event in answers(outsider)[0]["events"]] == [
        "instanceMetadata", "serviceMetadata", "instance"]

    register(outsider, "beating", 1, metadata=timing(60_000, 60_000), healthy="false")
    eventually("a beat to heal", lambda: must(on_instance(outsider, "PUT", "beating", 1, "/beat"))
               and hosts(outsider, "beating")[1]["healthy"])

    with concurrent.futures.ThreadPoolExecutor() as pool:
        poll = pool.submit(watch, outsider, "new", 0)
        assert not concurrent.futures.wait([poll], 0.3).done
        register(member, "new", 1)
        assert [event["operation"] for event in poll.result(30)["events"]] == ["add"]


def test_a_node_without_groups_meets_no_revision_twice_after_a_restore(start, tmp_path):
    nodes = start("synod-registry", count=1)
    first = nodes[0]
    register(first, "s", 1, ephemeral="false")
    first.ctl("backup", tmp_path / "backup")
    register(first, "s", 2, ephemeral="false")
    seen = listed(first, "s")["revision"]
    first.end()
    shutil.rmtree(first.log.parent / "1")
    first.ctl("restore", tmp_path / "backup", first.log.parent / "1", "--yes")
    first.start()
    outsider = nodes.add_joiner()
    assert listed(outsider, "s")["revision"] > seen
