"""Wrote data.tar.gz with the programs of release 1.0. Run in an empty directory, with the sources
at $ROOT:

  SYNOD_PROGRAMS=BIN PYTHONPATH=$ROOT/tests/compat:$ROOT/tests/web:$ROOT/tests/support \\
      /usr/bin/python3 -B $ROOT/tests/compat/1.0/samples/write_data.py
  tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 --hard-dereference \\
      --exclude=reserve -czf data.tar.gz samples

Each sample does a round of writes, takes a checkpoint and does another. Its NAME.json says what it
then held.
"""
import json
import pathlib
import shutil
import tempfile

from kazoo.security import make_acl, make_digest_acl

import naming
import solr
from processes import eventually
from samples import FAR_MS, Coordinator, Kv, Overseer, Registry

OUT = pathlib.Path("samples")
CENTURY = 100 * 365 * 86400
ROUNDS = ("saved", "logged")


def save(name, held):
    (OUT / f"{name}.json").write_text(json.dumps(held, indent=1, sort_keys=True) + "\n")


def checkpoint(sample):
    """The log is trimmed, so that only the checkpoint has the first round."""
    sample.ctl("settings", "set", "retain_bytes=0")
    sample.ctl("checkpoint")
    for group in range(sample.groups):
        eventually("a trim", lambda: sample.node.group(group)["trimmed_instance"] > 0)


def kv_round(client, name):
    """Every kind of command that a client can cause. Returns the keys."""
    script = f"""SET plain one; SET plain two; SET gone x; DEL gone; INCR count; INCRBY count 41;
        APPEND text ab; APPEND text cd; SETNX once first; SETNX once second; SET taken x;
        GETDEL taken; SET relative x EX {CENTURY}; SET absolute x PXAT {FAR_MS};
        SET absolute kept KEEPTTL; SET later x; EXPIRE later {CENTURY // 2};
        SET lasting x EX {CENTURY}; PERSIST lasting; SET swept x PX 1"""
    keys = set()
    for verb, key, *rest in map(str.split, script.split(";")):
        keys.add(f"{name}-{key}")
        client.execute_command(verb, f"{name}-{key}", *rest)
    tagged = {f"{{{name}}}{i}": f"ü\r\n\0{i}" for i in range(8)}
    assert client.mset(dict(list(tagged.items())[:4]))
    assert client.msetnx(dict(list(tagged.items())[4:]))
    client.append("both", name)
    eventually("an expiry", lambda: client.get(f"{name}-swept") is None)
    return [*keys, *tagged, "both"]


def write_kv(kv):
    """`kv` was killed. `kv-behind` has also lost its database's unsynced batches, as in a power
    cut, so it must execute the log. `kv-backup` holds snapshots."""
    kv.start()
    keys = kv_round(kv.node.client(), ROUNDS[0])
    checkpoint(kv)
    kv.stop()
    synced = shutil.copytree(kv.data / "kv", kv.data.parent / "synced")
    kv.start()
    keys += kv_round(kv.node.client(), ROUNDS[1])
    kv.node.client().set("due", "expires while the node is down", ex=20)
    keys = sorted({*keys, "due"})
    save("kv", {"keys": keys, "values": kv.describe(keys)})
    kv.ctl("backup", (OUT / "kv-backup").resolve())
    kv.node.end()
    shutil.copytree(kv.data, OUT / "kv")
    shutil.rmtree(kv.data / "kv")
    synced.rename(kv.data / "kv")
    shutil.copytree(kv.data, OUT / "kv-behind")


def coordinator_round(client, name):
    client.create(f"/{name}", b"first")
    client.set(f"/{name}", b"second\0\xff")
    client.create(f"/{name}/null", None)
    client.create(f"/{name}/ephemeral", b"mine", ephemeral=True)
    client.create(f"/{name}/private", b"hush", [make_digest_acl("ada", "secret", all=True)])
    client.set_acls(f"/{name}/null", [make_acl("world", "anyone", read=True, admin=True)])
    client.delete(client.create("/queue/job-", sequence=True, makepath=True))
    together = client.transaction()
    together.check(f"/{name}", 1)
    together.create("/queue/job-", name.encode(), sequence=True)
    assert not any(isinstance(result, Exception) for result in together.commit())


def write_coordinator(coordinator):
    """It is stopped, because a kill would leave a segment of 64 MiB. Each round's session lives."""
    coordinator.start()
    clients = [coordinator.connect()]
    coordinator_round(clients[0], ROUNDS[0])
    checkpoint(coordinator)
    clients.append(coordinator.connect())
    coordinator_round(clients[1], ROUNDS[1])
    sessions = {name: [client.client_id[0], client.client_id[1].hex()]
                for name, client in zip(ROUNDS, clients)}
    save("coordinator", {"sessions": sessions, "tree": coordinator.describe(clients[0])})
    coordinator.stop()
    for client in clients:
        client.stop()
    shutil.copytree(coordinator.data, OUT / "coordinator")


def overseer_round(overseer, name):
    def send(operation, **fields):
        solr.must(solr.send(overseer.node, {"operation": operation, **fields}))

    for host in "ab":
        send("join", node_name=f"{name}-{host}:8983_solr")
    overseer.act("CREATE", name=name, numShards=2, property__owner="ada")
    overseer.act("CREATE", name=f"{name}-gone", numShards=1)
    overseer.act("DELETE", name=f"{name}-gone")
    replica = {"collection": name, "shard": "shard1", "core_node_name": "core_node1"}
    send("state", **replica, state="active")
    send("leader", **replica)
    overseer.act("ADDREPLICA", collection=name, shard="shard2", node=f"{name}-a:8983_solr",
                 **{"async": f"{name}-good"})
    overseer.act("CREATE", name=name, numShards=1, **{"async": f"{name}-bad"})
    send("downnode", node_name=f"{name}-b:8983_solr")
    return [f"{name}-good", f"{name}-bad"]


def write_overseer(overseer):
    overseer.start()
    tasks = overseer_round(overseer, ROUNDS[0])
    checkpoint(overseer)
    tasks += overseer_round(overseer, ROUNDS[1])
    save("overseer", overseer.describe(tasks))
    overseer.node.end()
    shutil.copytree(overseer.data, OUT / "overseer")


def registry_round(registry, name):
    node = registry.node
    for service in (f"{name}-{i}" for i in range(3)):
        registry.call("POST", "/service", service, protectThreshold=0.25, metadata={"team": name})
        for port in (1, 2, 3):
            naming.register(node, service, port, ephemeral="false", clusterName="east",
                            metadata={"port": str(port)})
        registry.call("PUT", "/cluster", service, clusterName="east", metadata="zone=e")
        naming.must(naming.on_instance(node, "PATCH", service, 2, clusterName="east", weight=2.5))
        naming.must(naming.on_instance(node, "DELETE", service, 3, clusterName="east"))
    naming.register(node, f"{name}-beating", 4, metadata=naming.timing("3600000", "7200000"))
    registry.call("POST", "/service", f"{name}-gone")
    registry.call("DELETE", "/service", f"{name}-gone")


def write_registry(registry):
    registry.start()
    registry_round(registry, ROUNDS[0])
    checkpoint(registry)
    registry_round(registry, ROUNDS[1])
    save("registry", registry.describe())
    registry.node.end()
    shutil.copytree(registry.data, OUT / "registry")


OUT.mkdir()
for kind, write in ((Kv, write_kv), (Coordinator, write_coordinator), (Overseer, write_overseer),
                    (Registry, write_registry)):
    with tempfile.TemporaryDirectory() as home, kind(pathlib.Path(home)) as started:
        write(started)
