"""Debian's zkCli, and with it the Java client."""
import contextlib
import re
import subprocess

import pytest

import wire
from ensemble import ZOOKEEPER_JAR
from processes import eventually, spawn


class Shell:
    def __init__(self, hosts, transcript):
        self.transcript = transcript
        self.seen = 0
        # This is the class that zkCli.sh runs. The script's own package needs a desktop's Java.
        with open(transcript, "wb") as output:
            self.process = spawn(
                ["java", "-XX:TieredStopAtLevel=1", "-cp", ZOOKEEPER_JAR,
                 "org.apache.zookeeper.ZooKeeperMain", "-server", hosts],
                stdin=subprocess.PIPE, stdout=output, stderr=output, bufsize=0)

    def expect(self, pattern):
        """Waits for output that follows the last match."""
        search = re.compile(pattern, re.MULTILINE).search
        match = eventually(pattern, lambda: search(self.transcript.read_text(), self.seen))
        self.seen = match.end()
        return match

    def run(self, command, pattern=""):
        self.process.stdin.write(command.encode() + b"\n")
        return self.expect(pattern)


@contextlib.contextmanager
def running_shell(hosts, directory):
    shell = Shell(hosts, directory / "transcript")
    try:
        shell.expect("state:SyncConnected")
        yield shell
    finally:
        shell.process.kill()
        shell.process.wait()
        print(shell.transcript.read_text())


@pytest.fixture
def shell(ensemble, tmp_path):
    with running_shell(ensemble.hosts, tmp_path) as shell:
        yield shell


def test_the_password_can_be_typed_in(guarded, tmp_path):
    with running_shell(guarded.address, tmp_path) as shell:
        shell.run("ls /", "Insufficient permission : /")
        shell.run("addauth digest synod:sesame")
        shell.run("ls /", r"\[zookeeper\]")


def test_commands(shell):
    shell.run("create /app one", "Created /app")
    shell.run("create -s /app/n- x", "Created /app/n-0000000000")
    shell.run("ls /app", r"\[n-0000000000\]")
    shell.run("set /app two")
    shell.run("get -s /app", r"^two\n(.*\n)*dataVersion = 1\n(.*\n)*numChildren = 1$")
    shell.run("set -v 0 /app three", "version No is not valid : /app")
    shell.run("sync /app", "Sync is OK")
    shell.run("create /secret hidden ip:192.0.2.1:r", "Created /secret")
    shell.run("get /secret", "Insufficient permission : /secret")
    shell.run("addauth digest ann:secret")
    shell.run("setAcl /app auth::cdrwa")
    shell.run("getAcl /app", "'digest,'ann:.*\n: cdrwa")
    shell.run("delete /app", "Node not empty: /app")
    shell.run("deleteall /app")
    shell.run("ls /", r"\[secret, zookeeper\]")
    shell.run("create -c /container", "Created /container")
    shell.run("create -t 3600000 /container/ttl", "Created /container/ttl")
    shell.run("getAllChildrenNumber /container", "^1$")
    shell.run("whoami", "digest: ann")


def test_the_session_and_its_watches_outlive_their_server(ensemble, shell):
    shell.run("create -e /mine", "Created /mine")
    session = int(shell.run("stat /mine", r"ephemeralOwner = 0x(\w+)\n")[1], 16)
    for path in ("/missed", "/later"):
        shell.run(f"create {path} old", f"Created {path}")
        shell.run(f"get -w {path}", "^old$")
    shell.run("ls -w /later", r"\[\]")
    shell.run("stat -w /absent", "Node does not exist: /absent")

    # Watches belong to a connection, so only the shell's server has any.
    server, = [server for server in ensemble.servers
               if "zk_watch_count\t0\n" not in server.ask("mntr")]
    writer = wire.connect(ensemble.others(server)[0])
    server.freeze()
    writer.must(wire.set_data("/missed", b"new"))
    server.kill()
    shell.expect("state:Disconnected")
    shell.expect("state:SyncConnected type:NodeDataChanged path:/missed")

    for request, event in [(wire.set_data("/later", b"new"), "NodeDataChanged path:/later"),
                           (wire.create("/later/child"), "NodeChildrenChanged path:/later"),
                           (wire.create("/absent"), "NodeCreated path:/absent")]:
        writer.must(request)
        shell.expect(event)
    shell.run("create -e /also-mine", "Created /also-mine")
    assert writer.sync().exists("/mine").owner == writer.exists("/also-mine").owner
    assert writer.exists("/mine").owner % 2**64 == session

    assert writer.exists("/mine", watch=True)
    shell.run("quit")
    assert writer.event() == (wire.DELETED, "/mine")
