"""npm's nacos-naming against three nodes. scripts/test-nacos runs it in a network namespace."""
import json
import os
import pathlib
import socket
import subprocess
import time

import naming
from processes import HOST, eventually, spawn

TIMEOUT_MS = 4000
PASSWORD = "se+sa&me"


def test_the_client_keeps_working_through_the_kill_of_any_node(start, tmp_path):
    assert "lo" in [name for _, name in socket.if_nameindex()]
    assert len(pathlib.Path("/proc/net/route").read_text().splitlines()) <= 1, "there is a network"
    (tmp_path / "password").write_text(PASSWORD)
    nodes = start("synod-registry", "--groups=4", "--cache_ms=200",
                  f"--password_file={tmp_path}/password")
    script = pathlib.Path(__file__).parent / "nacos/client.js"
    servers = ",".join(f"{HOST}:{node.port}" for node in nodes)
    environment = {name: os.environ[name] for name in ("PATH", "NODE_PATH")}
    environment["NACOS_PASSWORD"] = PASSWORD
    with spawn(["node", script, servers], env=environment, stdin=subprocess.PIPE,
               stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        def client(*call):
            print(json.dumps(call), file=process.stdin)
            return json.loads(process.stdout.readline())

        def register(port, timeout_ms=TIMEOUT_MS, **more):
            client("registerInstance", "web", {
                "ip": "192.0.2.1", "port": port, **more,
                "metadata": naming.timing(str(timeout_ms), str(2 * timeout_ms))})

        def await_report(*ports):
            expected = [[port, True] for port in ports]
            eventually(f"a report of {ports}", lambda: client("seen")[-1:] == [expected])

        # Its first beat comes after ten seconds, and shows by healing the instance.
        assert client("getServerStatus") == "UP"
        register(1, timeout_ms=60_000, healthy=False)
        client("follow", "web")
        await_report(1)
        register(1)
        healed = len(client("seen"))

        for node in nodes:
            node.end()
            killed = time.monotonic()
            register(2)
            await_report(1, 2)
            listed = client("getAllInstances", "web", "DEFAULT_GROUP", "", False)
            assert [host["port"] for host in listed] == [1, 2]
            client("deregisterInstance", "web", {"ip": "192.0.2.1", "port": 2})
            await_report(1)
            eventually("a timeout and a failover to pass",
                       lambda: time.monotonic() > killed + TIMEOUT_MS / 1000 + 2)
            nodes.heal()
        assert all(report[0] == [1, True] for report in client("seen")[healed:])

    eventually("the instance to end with its client",
               lambda: not naming.hosts(nodes[0], "web", password=PASSWORD))
