"""The program's command line, files and ports."""
import pathlib
import re
import signal
import socket
import subprocess
import urllib.request

import pytest

import wire
from ensemble import coordinator
from processes import HOST, PATIENCE, eventually, free_ports
from walk_through import run_walk_through


def listeners(server):
    """Where it listens, as /proc writes it."""
    process = pathlib.Path(f"/proc/{server.process.pid}")
    own = {str(file.readlink()) for file in (process / "fd").iterdir() if file.exists()}
    rows = [line.split() for table in (process / "net").glob("tcp*")
            for line in table.read_text().splitlines()]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def test_a_standalone_server_has_one_loopback_port_and_keeps_its_data(standalone, tmp_path):
    (tmp_path / "data/version-2").mkdir(parents=True)
    server = standalone("initLimit=5\nautopurge.purgeInterval=1\n")
    client = wire.connect(server)
    assert listeners(server) == [f"0100007F:{server.port:04X}"]
    eventually("the log of its start", lambda: "serving clients" in server.output())
    assert re.search(r"ignoring .*: 'initLimit' 'autopurge.purgeInterval'\n", server.output())
    assert "ZooKeeper's own data" in server.output()
    client.must(wire.create("/kept", b"data"))
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(PATIENCE) == 0
    assert wire.resume(client, standalone()).get("/kept")[0] == b"data"


@pytest.mark.parametrize("key", ["maxClientCnxns", "maxCnxns"])
def test_connections_beyond_the_limit_are_refused_until_one_leaves(standalone, key):
    server = standalone(f"{key}=2\n")
    first, second = wire.connect(server), wire.connect(server)
    with pytest.raises(ConnectionError):
        wire.Connection(server).shake_hands()
    eventually("the limit to be named", lambda: key in server.output())
    first.socket.close()
    wire.connect(server).ping()
    second.ping()


def test_clients_that_never_read_are_dropped_and_others_are_served(standalone):
    server = standalone("synod.clientMemoryMb=16\n")
    client = wire.connect(server)
    client.must(wire.create("/big", bytes(1_000_000)))
    hogs = [wire.connect(server) for _ in range(20)]
    for hog in hogs:
        hog.send(*[wire.read(wire.GET_DATA, "/big")] * 40)
    eventually("most hogs to be dropped", lambda: server.output().count("weigh most") >= 12)
    client.must(wire.create("/small"))
    assert int(re.search(r"Connections: (\d+)", server.ask("srvr"))[1]) <= 10


def test_the_only_server_needs_no_myid(standalone):
    server = standalone(f"server.7={HOST}:{free_ports(1)[0]}:1\n")
    wire.connect(server).must(wire.create("/alone"))


def test_the_admin_server_shows_the_node(standalone):
    port, = free_ports(1)
    standalone(flags=[f"--admin={port}"])
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{HOST}:{port}/metrics", timeout=PATIENCE) as metrics:
        assert b"synod_elections_won_total 1" in metrics.read()


def test_a_mistake_is_named_and_leaves_nothing_behind(tmp_path):
    def error(*arguments, text=None):
        if text is not None:
            (tmp_path / "zoo.cfg").write_text(text)
        result = subprocess.run([coordinator(), *arguments], cwd=tmp_path, text=True,
                                capture_output=True, timeout=PATIENCE)
        assert result.returncode == 1 and not (tmp_path / "data").exists()
        return result.stderr

    port, = free_ports(1)
    base = f"dataDir=data\nclientPort={port}\n"
    assert "one zoo.cfg" in error()
    assert "cannot read 'zoo.cfg': No such file" in error("zoo.cfg")
    assert "cannot read '.': Is a directory" in error(".")
    assert "larger than 1 MiB" in error("/dev/zero")
    assert "zoo.cfg: line 3, 'tickTime'" in error("zoo.cfg", text=base + "tickTime=soon")
    assert "password file 'absent' cannot be read" in error(
        "zoo.cfg", text=base + "synod.passwordFile=absent")
    servers = f"server.1={HOST}:{port}:1\nserver.2={HOST}:{free_ports(1)[0]}:1"
    assert "cannot read 'data/myid'" in error("zoo.cfg", text=base + servers)
    with socket.create_server((HOST, port)):
        assert f"cannot listen for clients on {HOST}:{port}" in error("zoo.cfg", text=base)


def test_the_readmes_walk_through(tmp_path):
    run_walk_through("coordinator", coordinator(), "218|288|388", tmp_path)
