"""What each release's samples have stored opens whole, takes a write, and keeps it."""
import contextlib
import json
import os
import pathlib
import re
import shutil
import time

import pytest

import naming
from processes import eventually
from samples import Bank, Coordinator, Kv, Overseer, Registry

FIXTURES = sorted(pathlib.Path(os.environ["COMPAT_FIXTURES"]).glob("*/samples"))
assert FIXTURES

# What 1.1 adds. It was written in 2025, so its deadlines of a day or less have passed.
of_1_1 = pytest.mark.parametrize(
    "stored", [pathlib.Path(os.environ["COMPAT_FIXTURES"], "1.1/samples")], ids=["1.1"])


@pytest.fixture(params=FIXTURES, ids=lambda path: path.parent.name)
def stored(request):
    return request.param


@pytest.fixture
def open_copy(stored, tmp_path):
    """Starts a sample on a copy of a fixture, which it must at no time take for damaged."""
    with contextlib.ExitStack() as stack:
        def start(kind, name, *flags):
            sample = stack.enter_context(kind(tmp_path))
            sample.node.command += flags
            if name.endswith("-backup"):
                sample.ctl("restore", stored / name, sample.data, "--yes")
            else:
                shutil.copytree(stored / name, sample.data)
            sample.start()
            return sample
        yield start
    said = (tmp_path / "log-1").read_text()
    assert not re.search("damage|rebuil|repair|Corruption", said), said


def recorded(stored, name):
    return json.loads((stored / f"{name}.json").read_text())


def restart(sample):
    """The checkpoint holds the old data and the new."""
    sample.ctl("checkpoint")
    sample.stop()
    sample.start()


def check_kv(kv, held):
    def check():
        before = kv.now() // 1000
        found = kv.describe(held["keys"])
        after = kv.now() // 1000
        for key, (value, deadline) in held["values"].items():
            if deadline and deadline < before - 1:
                assert key not in found
            elif not deadline or deadline > after + 1:
                assert found[key] == [value, pytest.approx(deadline, abs=after - before + 2)], key
        assert found.keys() <= held["values"].keys()

    check()
    assert kv.node.client().incr("saved-count") == 43
    held["values"]["saved-count"][0] = "43"
    restart(kv)
    check()


@pytest.mark.parametrize("form", ["", "-behind", "-backup"])
def test_kv(stored, open_copy, form):
    check_kv(open_copy(Kv, "kv" + form), recorded(stored, "kv"))


@of_1_1
@pytest.mark.parametrize("form", ["", "-behind", "-backup"])
def test_kv_with_transactions(stored, open_copy, form):
    kv = open_copy(Kv, "kv-transactions" + form)
    held = recorded(stored, "kv-transactions")
    lasting = held["values"].keys() - {"saved-due", "logged-due"} | {"now"}
    assert len(lasting) < len(held["values"])
    eventually("a wake-up to remove the keys that are due, though none is read",
               lambda: kv.node.client().dbsize() == len(lasting))
    check_kv(kv, held)


def test_coordinator(stored, open_copy):
    coordinator = open_copy(Coordinator, "coordinator")
    held = recorded(stored, "coordinator")
    with contextlib.ExitStack() as stack:
        def connect(session=None):
            client = coordinator.connect(session)
            stack.callback(client.stop)
            return client

        client = connect()
        assert coordinator.describe(client) == held["tree"]
        for name, (session, password) in held["sessions"].items():
            owner = connect((session, bytes.fromhex(password)))
            assert owner.client_id[0] == session
            owner.stop()
            assert not client.exists(f"/{name}/ephemeral")
        assert client.create("/queue/job-", sequence=True) == "/queue/job-0000000004"
        tree = coordinator.describe(client)
        client.stop()
        restart(coordinator)
        assert coordinator.describe(connect()) == tree


@of_1_1
def test_coordinator_with_containers_and_ttl_nodes(stored, open_copy):
    """The containers have their own grace period, far below this server's minute."""
    coordinator = open_copy(Coordinator, "coordinator-restored")
    held = recorded(stored, "coordinator-restored")
    client = coordinator.connect()
    try:
        eventually("the nodes that are due to go", lambda: not client.get_children("/due"))
        assert coordinator.describe(client, "/kept") == held["tree"]
        for name in ("saved", "logged"):
            for parent in (f"/kept/{name}-container", f"/kept/{name}-ttl"):
                client.delete(f"{parent}/child")
                eventually(f"{parent} to go", lambda parent=parent: not client.exists(parent))
        assert client.create("/new", include_data=True)[1].czxid > held["zxid"]
        tree = coordinator.describe(client, "/kept")
        assert len(tree) == len(held["tree"]) - 8
        client.stop()
        restart(coordinator)
        client = coordinator.connect()
        assert coordinator.describe(client, "/kept") == tree
    finally:
        client.stop()


def check_overseer(overseer, held):
    assert overseer.describe(held["tasks"]) == held
    overseer.act("CREATE", name="new", numShards=1)
    state = overseer.describe(held["tasks"])
    assert state["cluster"]["collections"].keys() == {"new", *held["cluster"]["collections"]}
    restart(overseer)
    assert overseer.describe(held["tasks"]) == state


def test_overseer(stored, open_copy):
    check_overseer(open_copy(Overseer, "overseer"), recorded(stored, "overseer"))


@of_1_1
def test_overseer_after_a_restore(stored, open_copy):
    check_overseer(open_copy(Overseer, "overseer-restored"), recorded(stored, "overseer-restored"))


def check_registry(registry, held):
    assert registry.describe() == held
    naming.register(registry.node, "new", 1, ephemeral="false")
    services = registry.describe()
    assert services.keys() == {"new", *held}
    restart(registry)
    assert registry.describe() == services


def test_registry(stored, open_copy):
    check_registry(open_copy(Registry, "registry"), recorded(stored, "registry"))


@of_1_1
def test_registry_with_deadlines(stored, open_copy):
    """With a day's grace, a deadline that was lost and set anew would not come."""
    registry = open_copy(Registry, "registry-restored", "--grace_ms=86400000")
    held = recorded(stored, "registry-restored")
    for name in ("saved", "logged"):
        unused, orphan = f"{name}-unused", f"{name}-orphan"
        eventually("an unused service to go",
                   lambda: naming.call(registry.node, "GET", "/service", unused)[0] == 400)
        del held[unused]
        eventually("metadata to go", lambda: registry.call("GET", "/service", orphan)["revision"]
                   > held[orphan]["service"]["revision"])
        for part in held[orphan].values():
            part["revision"] = registry.call("GET", "/service", orphan)["revision"]
    check_registry(registry, held)
    for name in ("saved", "logged"):
        naming.register(registry.node, f"{name}-orphan", 1, ephemeral="false")
        assert naming.hosts(registry.node, f"{name}-orphan")[1]["weight"] == 1


@of_1_1
@pytest.mark.parametrize("form", ["", "-behind", "-backup"])
def test_bank(stored, open_copy, form):
    bank = open_copy(Bank, "bank" + form)
    held = recorded(stored, "bank")
    accounts = held["accounts"]
    assert accounts["ann"].pop("held") == "200"
    accounts["ann"]["balance"] = str(int(accounts["ann"]["balance"]) + 200)
    eventually("the holds to end", lambda: "held" not in bank.call(account="ann")["account"])
    assert "TooLate" in bank.call(**held["request"])["error"]
    assert bank.describe(accounts) == accounts

    # A payee's group would ignore these if the payer's had lost count of its transfers.
    for name in accounts.keys() - {"ann"}:
        assert "error" not in bank.call(verb="TRANSFER", account="ann", to=name, cents=1,
                                        id=f"new-{name}", first_tried=int(time.time()))
        for party, change in (("ann", -1), (name, 1)):
            accounts[party]["balance"] = str(int(accounts[party]["balance"]) + change)
    assert bank.describe(accounts) == accounts
    restart(bank)
    assert bank.describe(accounts) == accounts
