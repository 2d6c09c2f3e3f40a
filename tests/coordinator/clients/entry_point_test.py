"""zoo.cfg and myid in the shapes that container images and Helm charts write, through restarts.
The servers listen on every interface, so scripts/test-curator runs it in a network namespace."""
import socket

import pytest

import monitors
import wire
from ensemble import Ensemble
from processes import HOST, eventually


@pytest.fixture(autouse=True)
def only_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]


def append(path, lines):
    with open(path, "a") as file:
        file.write("".join(f"{line}\n" for line in lines))


def member(server, other, own_host=HOST):
    """Each server's ports follow its clients' port."""
    host = own_host if other is server else HOST
    return f"server.{other.directory.name}={host}:{other.port + 1}:{other.port + 2}"


def official_image(server, servers):
    """It writes both files once. Its own host is 0.0.0.0, and extra entries override."""
    if (server.directory / "zoo.cfg").exists():
        return
    roles = ["", "", "", ":observer"]
    append(server.directory / "zoo.cfg", [
        f"dataDir={server.directory}/data", f"dataLogDir={server.directory}/datalog",
        "tickTime=3000", "autopurge.purgeInterval=0", "standaloneEnabled=true",
        *(f"{member(server, other, '0.0.0.0')}{role};{other.port}"
          for other, role in zip(servers, roles)),
        "4lw.commands.whitelist=srvr, mntr, conf", "tickTime=2000"])
    append(server.directory / "data/myid", [server.directory.name])


def appending_chart(server, servers):
    """At each start it adds to both files, the first of which began as a sample."""
    if not (server.directory / "zoo.cfg").exists():
        append(server.directory / "zoo.cfg", ["# An example", "dataDir=absent/x", "clientPort=1"])
    append(server.directory / "zoo.cfg", [
        f"clientPort={server.port}", f"dataDir={server.directory}/data", "tickTime=2000",
        "initLimit=10", "maxClientCnxns=0", "quorumListenOnAllIPs=true",
        *(member(server, other, "not-in-dns-yet.invalid") for other in servers)])
    append(server.directory / "data/myid", [server.directory.name])


def operator(server, servers):
    """The members are in a file of their own, and zoo.cfg is written anew at each start."""
    dynamic = server.directory / "data/zoo.cfg.dynamic.100000000"
    dynamic.write_text("\n".join(f"{member(server, other)}:participant;0.0.0.0:{other.port}"
                                 for other in servers))
    (server.directory / "zoo.cfg").write_text(
        f"dataDir={server.directory}/data\nstandaloneEnabled=false\nreconfigEnabled=true\n"
        f"skipACL=yes\nmetricsProvider.httpPort=7000\ntickTime=2000\nmaxCnxns=0\n"
        f"dynamicConfigFile={dynamic}\n")
    (server.directory / "data/myid").write_text(server.directory.name)


@pytest.mark.parametrize("write, observers",
                         [(official_image, 1), (appending_chart, 0), (operator, 0)])
def test_a_cluster_keeps_its_data_through_its_entry_points_starts(tmp_path, write, observers):
    ensemble = Ensemble(tmp_path, observers=observers)
    for server in ensemble.servers:
        (server.directory / "zoo.cfg").unlink()
        (server.directory / "data/myid").unlink()
    for start in range(3):
        for server in ensemble.servers:
            write(server, ensemble.servers)
            append(server.directory / "zoo.cfg", ["synod.insecureNetwork=true"])
            server.process = None
        with ensemble:
            client = wire.connect(ensemble.servers[-1])
            client.must(wire.create(f"/start{start}"))
            assert client.children("/") == [*(f"start{i}" for i in range(start + 1)), "zookeeper"]
            assert monitors.solr_details(ensemble.servers[0])["tickTime"] == "2000"
            eventually("a green page", lambda: monitors.solr_errors(ensemble.servers) == [])
