"""Revisions and core numbers only rise through synodctl restore."""
import shutil

import naming
import solr


def restore(nodes, backup):
    node, = nodes
    node.end()
    shutil.rmtree(node.log.parent / "1")
    node.ctl("restore", backup, node.log.parent / "1", "--yes")
    nodes.heal()


def test_a_subscriber_meets_no_revision_twice(start, tmp_path):
    nodes = start("synod-registry", "--groups=2", count=1)
    node, = nodes

    def revision():
        return naming.must(naming.call(node, "GET", "/instance/list", "s"))["revision"]

    naming.register(node, "s", 1, ephemeral="false")
    for backup in (tmp_path / "first", tmp_path / "second"):
        node.ctl("backup", backup)
        naming.register(node, "s", 2, ephemeral="false")
        seen = revision()
        restore(nodes, backup)
        assert revision() > seen
        naming.register(node, "s", 3, ephemeral="false")
        news = naming.must(naming.call(node, "GET", "/instance/watch", "s", revision=seen))
        assert seen < news["revision"] < 2**53 and news["events"] is None
        assert [host["port"] for host in news["hosts"]] == [1, 3]

    node.end()
    nodes.heal()
    assert revision() == news["revision"]


def test_no_core_is_named_twice(start, tmp_path):
    nodes = start("synod-overseer", count=1)
    node, = nodes

    def add_core():
        solr.must(solr.act(node, "ADDREPLICA", collection="c", shard="shard1", node="a"))
        replicas = solr.cluster(node)["collections"]["c"]["shards"]["shard1"]["replicas"]
        return max(int(name.removeprefix("core_node")) for name in replicas)

    solr.must(solr.send(node, {"operation": "join", "node_name": "a"}))
    solr.must(solr.act(node, "CREATE", name="c", numShards=1))
    node.ctl("backup", tmp_path / "backup")
    lost = add_core()
    assert lost == 2
    for _ in range(2):
        restore(nodes, tmp_path / "backup")
        lost, before = add_core(), lost
        assert lost > before
