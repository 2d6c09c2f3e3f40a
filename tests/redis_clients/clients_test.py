"""npm's Redis clients against synod-kv, and against redis-server as a control.

scripts/test-redis-clients runs it in a network namespace.
"""
import os
import pathlib
import socket
import subprocess

import pytest

from processes import HOST, PATIENCE, eventually, free_ports, spawn

LIBRARIES = ["redis", "ioredis"]
COMMON = "handshake,strings,transactions,pipelines,scans"


class Servers:
    """Processes that take clients on loopback."""

    def __init__(self, directory):
        self.directory = directory
        self.processes = []

    def start(self, port, command):
        def listens():
            assert self.processes[-1].poll() is None, "the server has ended"
            with socket.socket() as probe:
                return probe.connect_ex((HOST, port)) == 0

        self.processes.append(spawn(command, cwd=self.directory))
        eventually(f"port {port}", listens)

    def start_redis(self, password):
        port, = free_ports(1)
        self.start(port, ["redis-server", "--bind", HOST, "--port", str(port), "--save", "",
                          "--requirepass", password])
        return port, port

    def start_synod(self, members, running, *flags):
        """Starts the nodes in `running`. One beyond `members` joins, and holds no group."""
        peers = [f"{i + 1}@{HOST}:{port}" for i, port in enumerate(free_ports(members + 1))]
        ports = free_ports(len(running))
        for node, port in zip(running, ports):
            self.start(port, [
                pathlib.Path(os.environ["SYNOD_PROGRAMS"]) / "synod-kv", f"--id={node}",
                f"--members={','.join(peers[:max(node, members)])}", f"--join={node > members}",
                f"--data_dir={self.directory}/{node}", "--groups=4", f"--listen={HOST}:{port}",
                "--segment_size=4MiB", "--disk_reserve=1MiB", *flags])
        return ports


@pytest.fixture
def servers(tmp_path):
    started = Servers(tmp_path)
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


def run(library, scenarios, ports, password=""):
    urls = [f"redis://{f':{password}@' if password else ''}{HOST}:{port}" for port in ports]
    done = subprocess.run(
        ["node", pathlib.Path(__file__).parent / "client.js", library, scenarios, *urls],
        capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout, done.stderr) == (0, "passed\n", ""), done.stderr


@pytest.mark.parametrize("password", ["", "sesame"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_control(servers, library, password):
    run(library, COMMON, servers.start_redis(password), password)


@pytest.mark.parametrize("library", LIBRARIES)
def test_two_members(servers, library):
    ports = servers.start_synod(3, [1, 2, 3], f"--timeout_ms={PATIENCE * 1000}")
    run(library, COMMON + ",scripts", ports[:2])


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_node_without_groups_with_a_password_and_order_per_group(servers, library):
    (servers.directory / "password").write_text("sesame")
    member, outsider = servers.start_synod(1, [1, 2], f"--timeout_ms={PATIENCE * 1000}",
                                           "--password_file=password", "--order_per_group")
    run(library, COMMON, [outsider, member], "sesame")


@pytest.mark.parametrize("library", LIBRARIES)
def test_default_flags_give_errors_when_there_is_no_majority(servers, library):
    run(library, "handshake,outage", 2 * servers.start_synod(3, [1]))
