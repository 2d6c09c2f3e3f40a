"""Wrote the samples' fixtures of what release 1.1 adds. ../write_data.sh runs it, after the script
of 1.0 has made `samples`.

Each sample does a round of writes that ends up in a checkpoint, and another that stays in the log.
Its NAME.json says what it then held.
"""
import json
import pathlib
import shutil
import tempfile

import pytest
import redis

import naming
import solr
import wire
from processes import eventually
from samples import FAR_MS, Bank, Coordinator, Kv, Overseer, Registry

OUT = pathlib.Path("samples").resolve()
BEGAN = 1_735_689_600  # By the programs' clock: 2025-01-01.
DAY_MS = 86_400_000
LONGEST_TTL_MS = (1 << 40) - 1  # Until 2059.


def save(name, held):
    (OUT / f"{name}.json").write_text(json.dumps(held, indent=1, sort_keys=True) + "\n")


def write_three_forms(sample, name, write_round, describe):
    """NAME was killed. NAME-behind has also lost its databases' unsynced batches, as in a power
    cut, so it must execute the log. NAME-backup holds snapshots."""
    sample.start()
    write_round("saved")
    sample.ctl("settings", "set", "retain_bytes=0")
    sample.ctl("checkpoint")
    for group in range(sample.groups):
        eventually("a trim", lambda: sample.node.group(group)["trimmed_instance"] > 0)
    databases = [*sample.data.glob("kv"), *sample.data.glob("leveldb-*")]
    with sample.node.frozen():
        synced = [shutil.copytree(path, sample.data.parent / path.name) for path in databases]
    write_round("logged")
    save(name, describe())
    sample.ctl("backup", OUT / f"{name}-backup")
    sample.node.end()
    shutil.copytree(sample.data, OUT / name)
    for path, copy in zip(databases, synced):
        shutil.rmtree(path)
        copy.rename(path)
    shutil.copytree(sample.data, OUT / f"{name}-behind")


def write_restored(sample, name, write_round, describe):
    """The checkpoint is that of a restore, so the log also has what a sample does after one."""
    sample.start()
    write_round("saved")
    sample.ctl("backup", sample.data.parent / "backup")
    sample.stop()
    shutil.rmtree(sample.data)
    data_dir = sample.data / "synod" if isinstance(sample, Coordinator) else sample.data
    sample.ctl("restore", sample.data.parent / "backup", data_dir, "--yes")
    sample.start()
    write_round("logged")
    save(f"{name}-restored", describe())
    sample.stop()
    shutil.copytree(sample.data, OUT / f"{name}-restored")


def write_kv(kv):
    keys = set()
    waiting = []  # Transactions whose WATCH is in the checkpoint, and whose EXEC is after it.

    def key(name):
        keys.add(name)
        return name

    def watch(name):
        transaction = kv.node.client().pipeline()
        transaction.watch(key(name))
        transaction.multi()
        return transaction.append(name, "watched")

    def write_round(name):
        client = kv.node.client()
        count = key(f"{name}-count")
        assert client.pipeline().incr(count).get(count).incrby(count, 41).mget(count).ping(
            ).execute() == [1, "1", 42, ["42"], True]
        waiting.extend([watch(f"{name}-quiet"), watch(f"{name}-disturbed")])
        if name == "logged":
            for quiet, disturbed, prefix in zip(waiting[::2], waiting[1::2], ("saved", "logged")):
                client.set(f"{prefix}-disturbed", "first")
                assert quiet.execute() == [len("watched")]
                with pytest.raises(redis.WatchError):
                    disturbed.execute()
            waiting.append(watch("still-watched"))
        client.set(key(f"{name}-far"), "x", pxat=FAR_MS)
        client.set(key(f"{name}-due"), "x", px=DAY_MS)
        size = client.dbsize()
        client.set(key(f"{name}-swept"), "x", px=1)
        eventually("a wake-up", lambda: client.dbsize() == size)
        client.scan(0, count=1)  # It leaves a bookmark.

    write_three_forms(kv, "kv-transactions", write_round,
                      lambda: {"keys": sorted(keys), "values": kv.describe(keys)})


def write_bank(bank):
    payees = ["bob", "cy", "di", "ed"]
    requests = []

    def must(verb, account, request_id, **fields):
        requests.append({"verb": verb, "account": account, "id": request_id,
                         "first_tried": BEGAN, **fields})
        assert "error" not in bank.call(**requests[-1])

    def write_round(name):
        must("DEPOSIT", "ann", f"{name}-in", cents=1000)
        must("HOLD", "ann", f"{name}-due", cents=100, hold_ms=DAY_MS)
        must("HOLD", "ann", f"{name}-spent", cents=50, hold_ms=DAY_MS)
        must("TRANSFER", "ann", f"{name}-held", to="bob", cents=50, hold=f"{name}-spent")
        for payee in payees:
            must("TRANSFER", "ann", f"{name}-{payee}", to=payee, cents=10)
        must("SET_OWNER", "ann" if name == "saved" else "bob", name, owner=f"{name} & Co")
        bank.describe(["ann"])

    write_three_forms(bank, "bank", write_round,
                      lambda: {"accounts": bank.describe(["ann", *payees]), "request": requests[0]})


def write_coordinator(coordinator):
    with open(coordinator.data.parent / "zoo.cfg", "a") as config:
        config.write("synod.containerGraceMs=100\n")

    def write_round(name):
        client = wire.Connection(coordinator.node).shake_hands()
        if name == "saved":
            client.must(wire.create("/kept"))
            client.must(wire.create("/due"))
        client.must(wire.create_ttl(f"/due/{name}", DAY_MS))
        client.must(wire.create_ttl(f"/kept/{name}-far", LONGEST_TTL_MS))
        client.must(wire.create_container(f"/kept/{name}-never-used"))
        client.must(wire.create_ttl(f"/kept/{name}-ttl", DAY_MS))
        for parent in (f"/kept/{name}-container", f"/{name}-gone"):
            client.must(wire.create_container(parent))
        for parent in (f"/kept/{name}-ttl", f"/kept/{name}-container", f"/{name}-gone"):
            client.must(wire.create(f"{parent}/child"))
        client.must(wire.delete(f"/{name}-gone/child"))
        eventually("a wake-up", lambda: not client.exists(f"/{name}-gone"))
        client.must((wire.CLOSE, b""))

    def describe():
        client = coordinator.connect()
        held = {"tree": coordinator.describe(client, "/kept"), "zxid": client.last_zxid}
        client.stop()
        return held

    write_restored(coordinator, "coordinator", write_round, describe)


def write_overseer(overseer):
    """Collections have no limit of replicas for a node, and new cores get high numbers."""
    def write_round(name):
        solr.must(solr.send(overseer.node, {"operation": "join", "node_name": "a:8983_solr"}))
        overseer.act("CREATE", name=name, numShards=2)
        overseer.act("ADDREPLICA", collection="saved", shard="shard1", **{"async": name})
        overseer.act("MODIFYCOLLECTION", collection=name, maxShardsPerNode=-1, property__by=name)

    write_restored(overseer, "overseer", write_round,
                   lambda: overseer.describe(["saved", "logged"]))


def write_registry(registry):
    registry.node.command.append(f"--grace_ms={DAY_MS}")
    node = registry.node

    def write_round(name):
        for service in (f"{name}-kept", f"{name}-unused", f"{name}-orphan"):
            naming.register(node, service, 1, ephemeral="false")
        naming.must(naming.on_instance(node, "PUT", f"{name}-kept", 1, ephemeral="false",
                                       metadata=naming.timing("3600000", "7200000")))
        naming.must(naming.on_instance(node, "PUT", f"{name}-orphan", 1, weight=7))
        registry.call("PUT", "/service", f"{name}-orphan", protectThreshold=0.5)
        for service in (f"{name}-unused", f"{name}-orphan"):
            naming.must(naming.on_instance(node, "DELETE", service, 1))
        eventually("each group to log its grace period", lambda: registry.groups == sum(
            path.read_bytes().count(b'"grace"') for path in registry.data.glob("*.segment")))
        node.command.append(f"--grace_ms={DAY_MS // 2}")  # So the next start logs it again.

    write_restored(registry, "registry", write_round, registry.describe)


for kind, write in ((Kv, write_kv), (Bank, write_bank), (Coordinator, write_coordinator),
                    (Overseer, write_overseer), (Registry, write_registry)):
    with tempfile.TemporaryDirectory() as home, kind(pathlib.Path(home)) as started:
        write(started)
