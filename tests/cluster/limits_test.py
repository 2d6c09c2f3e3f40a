"""synod-kv beside a full log pipe, a limit on threads, greedy clients and other users."""
import contextlib
import fcntl
import os
import pathlib
import re
import shutil
import signal
import socket
import subprocess
import tempfile

import pytest
import redis

from nodes import TOKEN, Nodes, exchange, program
from processes import HOST, PATIENCE, eventually, spawn

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing the user needs root")

# A limit on threads counts all those of a user, so nothing else may run as this one.
USER = 1_000_000 + os.getpid()


def as_user(user):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", "--pdeathsig=KILL"]


def client(node):
    return redis.Redis(HOST, node.port, socket_timeout=PATIENCE)


def serves(node):
    with contextlib.suppress(redis.ConnectionError):
        return client(node).set("probe", "1")
    return False


def change(node, path, body=None):
    return exchange(node.admin, "POST", f"/api/v1/{path}", body,
                    {"Authorization": f"Bearer {TOKEN}"})


def back_up(node, directory):
    job = change(node, "backup", f'{{"directory": "{directory}"}}')[1]["job"]

    def ended():
        described = exchange(node.admin, "GET", f"/api/v1/jobs/{job}")[1]
        return described["state"] != "running" and described
    assert eventually("the backup", ended)["error"] is None


@pytest.fixture
def lone():
    """One node, not started yet, whose program and directory every user can reach."""
    with tempfile.TemporaryDirectory(prefix="synod-limits.") as name:
        home = pathlib.Path(name)
        node = Nodes("synod-kv", home, count=1)[0]
        node.command[:1] = [*as_user(USER), shutil.copy(program("synod-kv"), home)]
        home.chmod(0o755)
        for path in (home, home / "token"):
            os.chown(path, USER, USER)
        yield node
        if node.process:
            node.process.kill()
            node.process.wait()


def test_a_full_log_pipe_stalls_no_election_no_client_and_no_exit(tmp_path):
    nodes = Nodes("synod-kv", tmp_path, ["--groups=1", "--balance_masters=false"])
    mute = nodes[0]
    unread, full = os.pipe()
    os.write(full, bytes(fcntl.fcntl(full, fcntl.F_SETPIPE_SZ, 4096)))
    mute.log.touch()
    mute.process = spawn([*mute.command, "--master_priority=0"], stderr=full)
    for node in nodes.others(mute):
        node.start()
    eventually("all nodes to serve", lambda: all(map(serves, nodes)))
    nodes.master().end()
    assert client(mute).incr("n") == 1
    for _ in range(5):  # Each is logged, and the admin server has two threads for them.
        assert change(mute, "trimming/pause")[0] == 200
    mute.end(signal.SIGTERM)
    for node in nodes:
        if node.process:
            node.end()
    os.close(unread)
    os.close(full)


def test_a_log_pipe_without_a_reader_does_not_end_the_node(tmp_path):
    node = Nodes("synod-kv", tmp_path, count=1)[0]
    gone, broken = os.pipe()
    os.close(gone)
    node.log.touch()
    node.process = spawn(node.command, stderr=broken)
    os.close(broken)
    eventually("the node to serve", lambda: node.process.poll() is not None or serves(node))
    node.end(signal.SIGTERM)


def test_clients_that_never_read_leave_the_resident_memory_small(tmp_path):
    node = Nodes("synod-kv", tmp_path, ["--groups=1", "--client_memory=16MiB"], count=1)[0]
    with contextlib.ExitStack() as stack:
        node.start()
        stack.callback(node.process.wait)
        stack.callback(node.process.kill)
        eventually("a write", lambda: serves(node))
        client(node).set("big", "x" * (3 << 20))
        for _ in range(100):  # One reply for each would take 300 MiB.
            hog = stack.enter_context(socket.create_connection((HOST, node.port)))
            hog.sendall(b"GET big\r\n" * 20)
        eventually("a drop", lambda: client(node).info("memory")["clients_dropped_for_memory"])
        status = pathlib.Path(f"/proc/{node.process.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 150 << 10


@needs_root
def test_a_limit_on_threads_refuses_the_start_or_lets_the_node_work(lone):
    lone.command[:0] = ["prlimit", ""]
    for limit in range(1, 64):
        lone.command[1] = f"--nproc={limit}"
        lone.log.write_text("")
        lone.start()
        eventually("a start or a refusal", lambda: lone.process.poll() is not None or serves(lone))
        if lone.process.poll() is None:
            break
        said = lone.log.read_text()
        assert lone.process.returncode == 1 and re.search("^error: .*thread", said, re.M), said
    assert limit > 10

    value = os.urandom(1 << 20)
    for key in range(48):  # More than LevelDB keeps in memory, so it must compact.
        client(lone).set(str(key), value)
    back_up(lone, lone.log.parent / "backup")
    assert client(lone).get("0") == value
    assert list((lone.log.parent / "1" / "kv").rglob("*.ldb"))
    lone.end(signal.SIGTERM)


@needs_root
@pytest.mark.parametrize("owner", [USER, 0], ids=["own", "mount_point"])
def test_another_user_finds_no_value(lone, owner):
    data, backup = lone.log.parent / "1", lone.log.parent / "backup"
    for directory in (data, backup):
        directory.mkdir()
        os.chown(directory, owner, USER)
        directory.chmod(0o775)

    def finds(user):
        grep = [*as_user(user), "grep", "-rsq", "a-private-value", data, backup]
        return subprocess.run(grep, timeout=PATIENCE).returncode == 0

    lone.start()
    eventually("the node to serve", lambda: serves(lone))
    client(lone).set("key", "a-private-value")
    back_up(lone, backup)
    lone.end(signal.SIGTERM)
    assert finds(USER) and not finds(USER + 1)

    subprocess.run(["chmod", "-R", "go+rX", data], check=True)  # More than release 1.0 allowed.
    assert finds(USER + 1)
    lone.start()
    eventually("the node to serve", lambda: serves(lone))
    assert not finds(USER + 1)
    assert (data.stat().st_mode & 0o777) == (0o700 if owner == USER else 0o775)
