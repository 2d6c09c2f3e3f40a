"""Fencing tokens and sessions through synodctl's restore and recover."""
import contextlib
import shutil

from kazoo.client import KazooClient, KazooState

import wire
from processes import PATIENCE, eventually


def take_lock(server):
    """The holder, and its fencing token."""
    client = wire.connect(server)
    client.must(wire.create("/lock", flags=wire.EPHEMERAL))
    return client, client.exists("/lock").czxid


def restore(server, backup):
    server.kill()
    shutil.rmtree(server.directory / "data/synod")
    server.ctl("restore", backup, server.directory / "data/synod", "--yes")
    server.start()


def test_tokens_rise_through_restores_and_old_clients_hear_that_they_expired(standalone, tmp_path):
    server = standalone(admin=True)
    in_backup, _ = take_lock(server)
    server.ctl("backup", tmp_path / "backup")
    in_backup.must((wire.CLOSE, b""))
    holder, token = take_lock(server)
    for xid in holder.send(*[wire.set_data("/lock", b"")] * 200):
        assert holder.receive().xid == xid

    with contextlib.closing(KazooClient(server.address, timeout=PATIENCE)) as kazoo:
        states = []
        kazoo.start(PATIENCE)
        kazoo.add_listener(states.append)
        try:
            kazoo.exists("/lock")
            restore(server, tmp_path / "backup")
            eventually("kazoo to lose its session and get another",
                       lambda: states[-2:] == [KazooState.LOST, KazooState.CONNECTED])
        finally:
            kazoo.stop()

    # The same backup again, and then one of a cluster that was itself restored.
    for backup in (None, "backup", "second"):
        if backup == "second":
            server.ctl("backup", tmp_path / backup)
            holder.must(wire.set_data("/lock", b""))
        if backup:
            restore(server, tmp_path / backup)
        for old in (in_backup, holder):
            back = wire.connect(server, session=old.session, password=old.password, zxid=old.zxid)
            assert (back.session, back.timeout_ms) == (0, 0)
        former = holder
        holder, token = take_lock(server)
        assert token > former.zxid and holder.session > former.session

    # An ordinary restart keeps the sessions, whether the log or a snapshot brings the state back.
    for _ in range(2):
        server.kill()
        server.start()
        assert wire.resume(holder, server).exists("/lock").czxid == token
        server.ctl("checkpoint")


def test_tokens_rise_through_a_recovery_from_a_server_that_lagged(ensemble):
    leader = ensemble.leader()
    survivor = ensemble.others(leader)[0]
    waiter = wire.connect(survivor)
    survivor.kill()
    for _ in range(10):
        wire.connect(leader).must((wire.CLOSE, b""))
    holder, token = take_lock(leader)
    for server in ensemble.running():
        server.kill()
    survivor.ctl("recover", survivor.directory / "data/synod", "--yes")
    survivor.start()
    assert take_lock(survivor)[1] > token
    for old in (waiter, holder):
        assert not wire.connect(survivor, session=old.session, password=old.password,
                                zxid=old.zxid).session
