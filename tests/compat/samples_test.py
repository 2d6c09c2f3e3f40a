"""What each release's samples have stored opens whole, takes a write, and keeps it."""
import contextlib
import json
import os
import pathlib
import re
import shutil

import pytest

import naming
from samples import Coordinator, Kv, Overseer, Registry

FIXTURES = sorted(pathlib.Path(os.environ["COMPAT_FIXTURES"]).glob("*/samples"))
assert FIXTURES


@pytest.fixture(params=FIXTURES, ids=lambda path: path.parent.name)
def stored(request):
    return request.param


@pytest.fixture
def open_copy(stored, tmp_path):
    """Starts a sample on a copy of a fixture, which it must at no time take for damaged."""
    with contextlib.ExitStack() as stack:
        def start(kind, name):
            sample = stack.enter_context(kind(tmp_path))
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


@pytest.mark.parametrize("name", ["kv", "kv-behind", "kv-backup"])
def test_kv(stored, open_copy, name):
    kv = open_copy(Kv, name)
    held = recorded(stored, "kv")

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


def test_overseer(stored, open_copy):
    overseer = open_copy(Overseer, "overseer")
    held = recorded(stored, "overseer")
    assert overseer.describe(held["tasks"]) == held
    overseer.act("CREATE", name="new", numShards=1)
    state = overseer.describe(held["tasks"])
    assert state["cluster"]["collections"].keys() == {"new", *held["cluster"]["collections"]}
    restart(overseer)
    assert overseer.describe(held["tasks"]) == state


def test_registry(stored, open_copy):
    registry = open_copy(Registry, "registry")
    held = recorded(stored, "registry")
    assert registry.describe() == held
    naming.register(registry.node, "new", 1, ephemeral="false")
    services = registry.describe()
    assert services.keys() == {"new", *held}
    restart(registry)
    assert registry.describe() == services
