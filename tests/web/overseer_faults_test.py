"""synod-overseer through kills, pauses and values that do not fit."""
import contextlib
import http.client
import json
import re

import pytest

from processes import HOST, PATIENCE, eventually
from solr import COLLECTIONS, act, cluster, must, send, state_of

MESSAGES = 10_000
SHARDS = 500


def is_bad(i):
    return i % 97 == 13


def message(i):
    """A replica's number tells its place in the order of execution, and its node which it was."""
    return {"operation": "addreplica", "collection": "c", "async": f"m{i}", "node": f"n{i % 7}",
            "shard": "absent" if is_bad(i) else f"shard{i % SHARDS + 1}"}


def queue_size(node):
    return must(act(node, "OVERSEERSTATUS"))["overseer_queue_size"]


def takeovers(nodes):
    """How many messages each overseer found queued."""
    return [int(count) for node in nodes
            for count in re.findall(r"with (\d+) queued", node.log.read_text())]


@pytest.mark.parametrize("batch_size", [4, 1000])
def test_each_message_takes_effect_once_and_in_order(start, batch_size):
    nodes = start("synod-overseer", f"--batch_size={batch_size}", "--nobalance_masters",
                  "--retain_bytes=0")
    must(send(nodes[0], [{"operation": "join", "node_name": f"n{i}"} for i in range(7)]))
    must(act(nodes[0], "CREATE", name="c", numShards=SHARDS, createNodeSet="EMPTY"))
    first = nodes.master()
    for begin in range(0, MESSAGES, 1000):
        assert must(send(first, [message(i) for i in range(begin, begin + 1000)]))["queued"] == 1000

    first.end()
    nodes.heal()
    second = nodes.master()
    eventually("its takeover", lambda: len(takeovers(nodes)) >= 2)
    witness = nodes.others(second)[0]
    with second.frozen():
        eventually("another overseer",
                   lambda: int(witness.group()["master"] or 0) not in (0, second.number))
        left = queue_size(witness)
        eventually("its work", lambda: queue_size(witness) < max(left, 1))
    eventually("an empty queue", lambda: queue_size(witness) == 0)
    print("queued at each takeover:", takeovers(nodes))
    if batch_size < 1000:  # Full batches may empty the queue before a fault can strike.
        assert sum(count > 1000 for count in takeovers(nodes)) >= 2

    nodes.restart_from_snapshots()
    good = [i for i in range(MESSAGES) if not is_bad(i)]
    expected = {f"core_node{place + 1}": (message(i)["shard"], message(i)["node"])
                for place, i in enumerate(good)}
    for node in nodes:
        assert expected == {name: (shard_name, replica["node_name"]) for shard_name, shard
                            in cluster(node)["collections"]["c"]["shards"].items()
                            for name, replica in shard["replicas"].items()}
    figures = must(act(witness, "OVERSEERSTATUS"))["collection_operations"]["addreplica"]
    assert (figures["requests"], figures["errors"]) == (len(good), MESSAGES - len(good))
    with contextlib.closing(http.client.HTTPConnection(HOST, witness.port, PATIENCE)) as server:
        for i in sorted({*range(0, MESSAGES, 50), *filter(is_bad, range(MESSAGES))}):
            server.request("GET", f"{COLLECTIONS}?action=REQUESTSTATUS&requestid=m{i}")
            state = json.load(server.getresponse())["status"]["state"]
            assert state == ("failed" if is_bad(i) else "completed")

    # The history is full, so one more pushes out the oldest.
    must(send(witness, message(MESSAGES)))
    eventually("the last", lambda: state_of(witness, f"m{MESSAGES}") == "completed")
    assert [state_of(witness, "m0"), state_of(witness, "m1")] == ["notfound", "completed"]


def test_a_batch_that_does_not_fit_goes_one_by_one_and_loses_only_the_culprit(start):
    node, = start("synod-overseer", "--batch_wait_ms=100", count=1)
    must(send(node, {"operation": "join", "node_name": "n"}))
    must(act(node, "CREATE", name="c", numShards=300, maxShardsPerNode=-1))
    for begin in range(0, 300, 15):
        must(send(node, [{"operation": "addreplicaprop", "collection": "c", "property": "p",
                          "shard": f"shard{name}", "replica": f"core_node{i + 1}",
                          "property.value": "x" * 60_000}
                         for i, name in enumerate(sorted(map(str, range(1, 301))))
                         if begin <= i < begin + 15]))
    must(send(node, [{"operation": "join", "node_name": "before", "async": "before"},
                     {"operation": "downnode", "node_name": "n", "async": "huge"},
                     {"operation": "join", "node_name": "after", "async": "after"}]))
    eventually("the last", lambda: state_of(node, "after") == "completed")
    assert "too large" in must(act(node, "REQUESTSTATUS", requestid="huge"))["exception"]["msg"]
    assert must(act(node, "CLUSTERSTATUS", shard="none"))["cluster"]["live_nodes"] == [
        "after", "before", "n"]


def test_without_a_majority_nothing_is_answered_from_old_state(start):
    nodes = start("synod-overseer", "--timeout_ms=300")
    for node in nodes[1:]:
        node.end()
    assert act(nodes[0], "LIST")[0] == 503
    assert send(nodes[0], {"operation": "join", "node_name": "n"})[0] in (500, 503)
