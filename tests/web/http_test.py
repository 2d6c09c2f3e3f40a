"""What the two samples share: flags, limits and the forms that a request can take."""
import os
import pathlib
import re
import shutil
import socket
import subprocess
import tempfile

import pytest

import naming
from nodes import exchange, program
from processes import HOST, PATIENCE, eventually, free_ports, spawn
from walk_through import run_walk_through

INSTANCE = "/nacos/v1/ns/instance"
FORM = {"Content-Type": "application/x-www-form-urlencoded;charset=UTF-8"}


@pytest.fixture(scope="module")
def node(start_shared):
    return start_shared("synod-registry", count=1)[0]


@pytest.mark.parametrize("sample", ["overseer", "registry"])
def test_the_walk_through(sample, tmp_path):
    run_walk_through(sample, program(f"synod-{sample}"), r"(?<=127\.0\.0\.1:)\d{3}", tmp_path)


def test_a_form_and_untidy_values_work_like_a_clean_query(node):
    form = "serviceName=+a%20b+&ip=192.0.2.1&port=1%0D%0A&healthy=FALSE&metadata=k+%3D+v,&weight=\n"
    assert exchange(node.port, "POST", INSTANCE + "/?port=1", form, FORM) == (200, "ok")
    host = naming.hosts(node, "a b")[1]
    assert (host["healthy"], host["metadata"], host["weight"]) == (False, {"k": "v"}, 1)


def test_brackets_in_a_string_are_no_nesting(node):
    naming.register(node, "brackets", 1, metadata={"k": '\\"' + "[" * 20})
    assert naming.hosts(node, "brackets")[1]["metadata"] == {"k": '\\"' + "[" * 20}


def test_a_post_without_a_length_is_answered(node):
    with socket.create_connection((HOST, node.port), PATIENCE) as client:
        client.sendall(f"POST {INSTANCE}?serviceName=bare&ip=a&port=1 HTTP/1.1\r\n\r\n".encode())
        assert client.recv(100).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("query, message", [
    ("port=1&port=2", "port is given twice"),
    ("port=1&clusterName=%ff", "clusterName is not UTF-8"),
    ("port=1&metadata=" + '{"a":' * 20, "nested more than 8 deep"),
    ("port=1&metadata=" + ",".join(f"k{i}=" for i in range(257)), "at most 256 keys"),
    ("port=1&metadata={a}", "metadata is not JSON"),
    ("port=1&groupName=" + "x" * 201, "groupName has more than 200 bytes"),
    ("port=1&namespaceId=a%00b", "control character"),
    ("port=1&weight=nan", "weight is 'nan', not a number from 0 to 10000"),
    ("port=1e3", "port is '1e3', not a whole number"),
    ("port=1&healthy=yes", "healthy is 'yes', not true or false"),
])
def test_a_bad_parameter_is_named(node, query, message):
    status, text = exchange(node.port, "POST", f"{INSTANCE}?serviceName=bad&ip=a&{query}")
    assert status == 400 and message in text
    assert not naming.hosts(node, "bad")


def test_too_much_is_refused(node):
    assert exchange(node.port, "POST", INSTANCE, headers={"Content-Length": 2**40})[0] == 413
    assert exchange(node.port, "POST", INSTANCE, iter([b"x" * 2**16] * 17))[0] == 413
    assert exchange(node.port, "POST", INSTANCE, "a=" + "x" * 2**16, FORM)[0] == 413
    with socket.create_connection((HOST, node.port), PATIENCE) as client:
        client.sendall(b"GET /" + b"x" * 2**16)
        assert client.recv(100).startswith(b"HTTP/1.1 414")


@pytest.mark.parametrize("header",
                         [{"Origin": "http://page.test"}, {"Sec-Fetch-Site": "cross-site"},
                          {"User-Agent": "Mozilla/5.0", "Host": "page.test"}])
def test_a_web_page_can_change_nothing(node, header):
    target = INSTANCE + "?serviceName=page&ip=a&port=1"
    assert exchange(node.port, "POST", target, headers=header)[0] == 403
    assert not naming.hosts(node, "page")


def test_a_wrong_route_or_method_is_told(node):
    assert exchange(node.port, "GET", "/nacos/v2/ns/instance")[0] == 404
    assert exchange(node.port, "POST", INSTANCE + "/list") == (405, "this route takes GET\n")


def test_clients_beyond_the_limit_are_refused_until_one_leaves(start):
    node, = start("synod-overseer", "--max_clients=2", count=1)

    def served():
        client = socket.create_connection((HOST, node.port), PATIENCE)
        try:
            client.sendall(b"GET / HTTP/1.1\r\n\r\n")
            return client if client.recv(1000) else None
        except ConnectionError:
            return None
    first, second = eventually("a place", served), eventually("another", served)
    assert not served()
    first.close()
    eventually("a free place", served)
    second.close()


@pytest.mark.skipif(os.geteuid() != 0, reason="changing the user needs root")
@pytest.mark.parametrize("name", ["synod-overseer", "synod-registry"])
def test_a_limit_on_threads_refuses_the_start_clearly(name):
    user = 1_000_000 + os.getpid()  # The limit counts all the threads of a user.
    peer, port = free_ports(2)
    with tempfile.TemporaryDirectory(prefix="synod-test-") as home:
        os.chown(home, user, user)
        log = pathlib.Path(home) / "log"
        command = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups",
                   "--pdeathsig=KILL", shutil.copy(program(name), home), "--id=1",
                   f"--members=1@{HOST}:{peer}", "--data_dir=data", "--segment_size=1MiB",
                   "--disk_reserve=0", "--lease_ms=200", f"--listen={HOST}:{port}"]
        for limit in range(1, 64):
            with open(log, "wb") as output:
                process = spawn(["prlimit", f"--nproc={limit}", *command], cwd=home, stderr=output)
            try:
                eventually("a start or a refusal", lambda: process.poll() is not None
                           or "serving clients" in log.read_text())
                if process.poll() is None:
                    break
            finally:
                process.kill()
                process.wait()
            said = log.read_text()
            assert process.returncode == 1 and re.search("^error: .*thread", said, re.M), said
        assert 5 < limit < 63


@pytest.mark.parametrize("name, address, flag", [
    ("synod-overseer", "127.0.0.1:8983", "--batch_size=1001"),
    ("synod-registry", "127.0.0.1:8848", "--cache_ms=0")])
def test_flags(name, address, flag, tmp_path):
    def run(*flags):
        return subprocess.run([program(name), *flags], text=True, capture_output=True,
                              timeout=PATIENCE, cwd=tmp_path)

    assert f"--listen={address}\n" in run("--help").stdout
    peer, port = free_ports(2)
    with socket.create_server((HOST, port)):
        for mistake, message in [(flag, flag.split("=")[0]), ("--listen=80", "not host:port"),
                                 ("--client_memory=1KiB", "at least 1MiB"),
                                 ("--timeout_ms=1", "Address already in use")]:
            result = run("--id=1", f"--members=1@{HOST}:{peer}", "--data_dir=data",
                         f"--listen={HOST}:{port}", mistake)
            assert result.returncode == 1 and message in result.stderr
    assert not (tmp_path / "data").exists()
