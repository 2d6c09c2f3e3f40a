"""What survives when servers are killed, on bare sockets."""
import base64
import contextlib
import hashlib
import select

import wire
from processes import eventually
from wire import connect, create, resume


def test_a_pipeline_keeps_its_order_and_has_no_gap_through_kills(ensemble):
    # Each write names its place in the pipeline, and the server appends its place in the tree.
    def write(place):
        return create(f"/log/{place:010}-", flags=wire.SEQUENTIAL)

    def count_written(client):
        names = client.sync().children("/log")
        assert names == [f"{place:010}-{place:010}" for place in range(len(names))]
        return len(names)

    client = connect(ensemble.servers[0])
    client.must(create("/log"))
    written = lost = 0
    for role, victims in [("leader", "own"), ("follower", "own"), ("follower", "leader"),
                          ("leader", "others"), ("follower", "others"), ("leader", "all")]:
        own = ensemble.with_role(role)
        doomed = {"own": [own], "leader": [ensemble.leader()], "others": ensemble.others(own),
                  "all": ensemble.servers}[victims]
        client = resume(client, own)
        first = client.xid + 1
        sent = acknowledged = 0

        def send(count):
            nonlocal sent
            sent += count
            client.send(*map(write, range(written + sent - count, written + sent)))

        def acknowledge(count):
            nonlocal acknowledged
            for _ in range(count):
                reply = client.receive()
                assert (reply.xid, reply.error) == (first + acknowledged, 0)
                acknowledged += 1

        send(300)
        acknowledge(20)
        send(300)
        for server in doomed:
            server.kill()
        with contextlib.suppress(ConnectionError):
            send(100)
            if victims != "others":  # With a majority gone, the client leaves in mid-flight.
                acknowledge(sent - acknowledged)
        ensemble.heal()

        client = resume(client, ensemble.others(own)[0])
        now_written = count_written(client)
        assert written + acknowledged <= now_written <= written + sent
        lost += written + sent - now_written
        written = now_written

    assert lost > 0
    for server in ensemble.servers:
        assert count_written(connect(server)) == written


def test_observers_serve_clients_and_do_not_count_for_the_majority(make_ensemble):
    ensemble = make_ensemble(observers=2)
    voters, observers = ensemble.servers[:3], ensemble.servers[3:]
    assert [observer.mode() for observer in observers] == ["observer"] * 2
    watcher, writer = map(connect, observers)
    assert not watcher.exists("/seen", watch=True)
    writer.must(create("/seen", b"by observers"))
    assert watcher.event() == (wire.CREATED, "/seen")
    assert watcher.get("/seen")[0] == b"by observers"

    # Two of five are enough, if both vote.
    for server in [*observers, voters[0]]:
        server.kill()
    connect(voters[1]).must(create("/two-voters"))
    ensemble.heal()
    client = connect(observers[0])
    assert client.sync().exists("/two-voters")

    # Three of five are not, if only one votes. The wait is several times an election's.
    for server in ensemble.others(ensemble.leader())[:2]:
        server.kill()
    client.send(create("/one-voter"))
    if select.select([client.socket], [], [], 4)[0]:
        assert all(reply.error != 0 for reply in client.replies_until_closed())
    assert not any(observer.mode() == "leader" for observer in observers)
    ensemble.heal()
    resume(client, observers[1]).must(create("/three-voters"))


def dump(client, path="/"):
    nodes = {path: (client.get(path), client.must((wire.GET_ACL, wire.sized(path))).rest())}
    for name in client.children(path):
        nodes.update(dump(client, f"{path.rstrip('/')}/{name}"))
    return nodes


def test_everything_survives_a_restart_of_all_from_snapshots(make_ensemble):
    ensemble = make_ensemble(settings=["snapCount=100"])
    client, leaver = connect(ensemble.servers[0]), connect(ensemble.servers[1])
    digest = base64.b64encode(hashlib.sha1(b"ann:secret").digest()).decode()
    client.authenticate("ann:secret")
    client.must(create("/queue", bytes(range(256))))
    client.must(wire.multi(*[create("/queue/n-", flags=wire.SEQUENTIAL)] * 3))
    client.must(wire.delete("/queue/n-0000000002"))
    client.must(wire.set_data("/queue/n-0000000000", b"changed"))
    client.must(create("/private", b"hidden"))
    client.must((wire.SET_ACL,
                 wire.sized("/private") + wire.acl("digest", f"ann:{digest}") + wire.int32(0)))
    client.must(create("/owned", flags=wire.EPHEMERAL))
    leaver.must(create("/left", flags=wire.EPHEMERAL))
    client.must(create("/filler"))

    # A checkpoint is removed only once a later one counts, and a start then begins with that.
    def checkpoints(server):
        return set(server.directory.glob("data/**/checkpoints/*"))

    def fill_until(what, condition):
        def attempt():
            for _ in client.send(*[wire.set_data("/filler", bytes(100))] * 50):
                assert client.receive().error == 0
            return all(map(condition, ensemble.servers))
        eventually(what, attempt)

    fill_until("checkpoints", checkpoints)
    early = {server: checkpoints(server) for server in ensemble.servers}
    fill_until("later checkpoints", lambda server: early[server] - checkpoints(server))
    client.must(create("/after-the-snapshot"))
    before = dump(client.sync())

    for server in ensemble.servers:
        server.kill()
    ensemble.heal()

    for server in ensemble.servers:
        zxid = client.zxid
        client = resume(client, server)
        assert client.call(wire.read(wire.GET_DATA, "/private")).error == wire.NO_AUTH
        client.authenticate("ann:secret")
        assert dump(client.sync()) == before
    path = client.must(create("/queue/n-", flags=wire.SEQUENTIAL)).sized()
    assert path == b"/queue/n-0000000003"
    assert client.exists(path).czxid > zxid
    assert connect(ensemble.servers[0]).session not in (client.session, leaver.session)
    resume(leaver, ensemble.servers[2]).must((wire.CLOSE, b""))
    assert not client.sync().exists("/left")
    assert client.exists("/owned").owner == client.session


def test_a_deadline_outlives_every_server_and_is_kept_by_the_next_master(make_ensemble):
    ensemble = make_ensemble(settings=["synod.containerGraceMs=200"])
    client = connect(ensemble.servers[0])
    client.must(wire.create_container("/container"))
    client.must(wire.create_ttl("/container/brief", 3000))
    client.must(wire.create_ttl("/lasting", 3_600_000))
    for server in ensemble.servers:
        server.kill()
    ensemble.heal()
    for server in ensemble.servers:
        client = resume(client, server)
        eventually("the container to go", lambda: not client.exists("/container"))
        assert client.exists("/lasting")
