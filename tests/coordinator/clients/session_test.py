"""Sessions that expire, move and wait, on bare sockets."""
import select
import time

import pytest

import wire
from processes import PATIENCE
from wire import Connection, connect, create, resume

TICK = 2


def assert_refused(server, **options):
    client = connect(server, **options)
    assert (client.timeout_ms, client.session) == (0, 0)
    assert client.replies_until_closed() == []


def test_a_silent_session_ends_after_its_timeout_and_within_two_more_ticks(shared_ensemble):
    timeout = 2 * TICK
    leader, follower = (shared_ensemble.with_role(role) for role in ("leader", "follower"))
    # These are older than the silent ones, and live on pings alone.
    pingers = [connect(server, timeout_ms=timeout * 1000) for server in (leader, follower)]
    for i, pinger in enumerate(pingers):
        pinger.must(create(f"/pinging-{i}", flags=wire.EPHEMERAL))

    watcher = connect(follower)
    silent = {}
    for server in (leader, follower):
        for hangs_up in (False, True):
            path = f"/silent-{len(silent)}"
            client = connect(server, timeout_ms=timeout * 1000)
            client.must(create(path, flags=wire.EPHEMERAL))
            assert watcher.sync().exists(path, watch=True).owner == client.session
            silent[path] = client, hangs_up

    # The last sign of life comes well after the first, so that a timer must have been renewed.
    for _ in range(4):
        time.sleep(TICK / 4)
        before_last_ping = time.monotonic()
        for client in [client for client, _ in silent.values()] + pingers:
            client.ping()
    after_last_ping = time.monotonic()
    for client, hangs_up in silent.values():
        if hangs_up:
            client.socket.close()

    ends = {}
    while len(ends) < len(silent):
        assert time.monotonic() < after_last_ping + PATIENCE
        if select.select([watcher.socket], [], [], TICK / 4)[0]:
            kind, path = watcher.event()
            assert kind == wire.DELETED
            ends[path] = time.monotonic()
        else:
            for pinger in pingers:
                pinger.ping()
    assert min(ends.values()) - before_last_ping >= timeout
    assert max(ends.values()) - after_last_ping <= timeout + 2 * TICK

    assert watcher.sync().exists("/pinging-0") and watcher.exists("/pinging-1")
    for client, hangs_up in silent.values():
        if not hangs_up:
            assert client.replies_until_closed() == []
        assert_refused(leader, session=client.session, password=client.password)


def test_the_timeout_is_kept_between_two_and_twenty_ticks(shared_ensemble):
    granted = [connect(shared_ensemble.servers[0], timeout_ms=asked).timeout_ms
               for asked in (1, 5000, 2**31 - 1)]
    assert granted == [2 * TICK * 1000, 5000, 20 * TICK * 1000]


def test_a_wrong_password_neither_takes_a_session_nor_disturbs_it(shared_ensemble):
    owner = connect(shared_ensemble.servers[0])
    for server in shared_ensemble.servers:
        assert_refused(server, session=owner.session, password=b"x" * 16)
    owner.must(create("/undisturbed"))


def test_a_client_that_has_seen_more_than_the_server_is_turned_away(shared_ensemble):
    with pytest.raises(ConnectionError):
        Connection(shared_ensemble.servers[0]).shake_hands(zxid=2**62)


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_write_through_a_former_server_has_no_effect(shared_ensemble, role):
    former = shared_ensemble.with_role(role)
    old = connect(former)
    # Frozen, it cannot learn of the move and hang up before the write reaches it.
    with former.frozen():
        new = resume(old, shared_ensemble.others(former)[0])
        old.send(create(f"/through-former-{role}"))
    assert [reply.error for reply in old.replies_until_closed()] in ([], [wire.SESSION_MOVED])
    new.must(create(f"/through-present-{role}"))
    assert not connect(former).sync().exists(f"/through-former-{role}")


def test_a_handshake_that_was_given_up_does_not_take_the_session(shared_ensemble):
    stalled = shared_ensemble.with_role("follower")
    other = shared_ensemble.others(stalled)[0]
    old = connect(other)
    with stalled.frozen():
        abandoned = Connection(stalled)
        abandoned.socket.sendall(wire.hello(session=old.session, password=old.password))
        abandoned.socket.close()
        new = resume(old, other)
    connect(stalled).sync()  # Whatever it has proposed for the earlier connection comes first.
    new.must(create("/not-moved"))


def test_a_write_is_seen_at_once_through_every_server(make_ensemble):
    ensemble = make_ensemble(settings=[f"synod.readWaitMs={PATIENCE}000"])
    clients = [connect(server) for server in ensemble.servers]
    clients[0].must(create("/fresh"))
    for i in range(150):
        clients[i % 3].must(wire.set_data("/fresh", str(i)))
        assert [int(client.get("/fresh")[0]) for client in clients] == [i] * 3


@pytest.mark.parametrize("wait_ms", [0, 100])
def test_reads_go_on_without_a_majority(make_ensemble, wait_ms):
    ensemble = make_ensemble(settings=[f"synod.readWaitMs={wait_ms}"])
    server = ensemble.with_role("follower")
    client = connect(server)
    client.must(create("/old", b"data"))
    for other in ensemble.others(server):
        other.kill()
    assert client.get("/old")[0] == b"data"


def test_reads_in_a_pipeline_see_exactly_the_writes_before_them(shared_ensemble):
    client = connect(shared_ensemble.with_role("follower"))
    client.must(create("/pipeline"))
    pairs = [(wire.set_data("/pipeline", str(i)), wire.read(wire.GET_DATA, "/pipeline"))
             for i in range(200)]
    xids = client.send(*[request for pair in pairs for request in pair])
    replies = [client.receive() for _ in xids]
    assert [(reply.xid, reply.error) for reply in replies] == [(xid, 0) for xid in xids]
    assert [int(reply.body.sized()) for reply in replies[1::2]] == list(range(200))
    assert [reply.zxid for reply in replies] == sorted(reply.zxid for reply in replies)


@pytest.mark.parametrize("role", ["leader", "follower"])
@pytest.mark.parametrize("writes", [1, 500])
def test_pings_are_answered_while_writes_are_stalled(shared_ensemble, role, writes):
    server = shared_ensemble.with_role(role)
    client = connect(server)
    path = client.must(create("/stalled-", flags=wire.SEQUENTIAL)).sized()
    first, second = shared_ensemble.others(server)
    with first.frozen(), second.frozen():
        xids = client.send(*[wire.set_data(path, b"new")] * writes, wire.read(wire.GET_DATA, path))
        for _ in range(20):
            client.ping()  # Fails if any other reply comes first.
    replies = [client.receive() for _ in xids]
    assert [(reply.xid, reply.error) for reply in replies] == [(xid, 0) for xid in xids]
    assert replies[-1].body.sized() == b"new"
