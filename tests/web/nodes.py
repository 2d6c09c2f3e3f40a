"""The HTTP samples as real processes."""
import contextlib
import http.client
import json
import os
import signal
import subprocess
import urllib.parse

from processes import HOST, PATIENCE, eventually, free_ports, spawn

TOKEN = "a-token-for-the-tests-0123456789"


def program(name):
    return f"{os.environ['SYNOD_PROGRAMS']}/{name}"


def exchange(port, method, target, body=None, headers=None):
    """The status, and the JSON or the text."""
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=PATIENCE)) as server:
        server.request(method, target, body, headers or {})
        reply = server.getresponse()
        text = reply.read().decode(errors="replace")
        is_json = "json" in reply.getheader("Content-Type", "")
        return reply.status, json.loads(text) if is_json else text


class Node:
    def __init__(self, number, command, directory):
        self.number = number
        self.port, self.admin = free_ports(2)
        self.log = directory / f"log-{number}"
        self.command = [*command, f"--id={number}", f"--data_dir={directory}/{number}",
                        f"--listen={HOST}:{self.port}", f"--admin={self.admin}",
                        f"--admin_token_file={directory}/token"]
        self.process = None

    def start(self):
        with open(self.log, "ab") as log:
            self.process = spawn(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(ConnectionError):
            return bool(exchange(self.port, "GET", "/"))
        return False

    def is_ready(self):
        return self.listens() and exchange(self.admin, "GET", "/readyz")[0] == 200

    def end(self, how=signal.SIGKILL):
        assert self.process.poll() is None, self.log.read_text()
        self.process.send_signal(how)
        assert self.process.wait(PATIENCE) == (-how if how == signal.SIGKILL else 0)
        self.process = None

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def call(self, method, path, parameters=None, body=None):
        query = urllib.parse.urlencode(parameters or {})
        return exchange(self.port, method, f"{path}?{query}", body)

    def group(self, number=0):
        return exchange(self.admin, "GET", f"/api/v1/groups/{number}")[1]

    def ctl(self, *arguments):
        subprocess.run([program("synodctl"), f"--admin={HOST}:{self.admin}",
                        f"--token_file={self.log.parent}/token", *arguments],
                       check=True, timeout=PATIENCE)


class Nodes(list):
    def __init__(self, name, directory, flags=(), count=3):
        (directory / "token").write_text(TOKEN)
        (directory / "token").chmod(0o600)
        members = ",".join(f"{i + 1}@{HOST}:{port}" for i, port in enumerate(free_ports(count)))
        command = [program(name), f"--members={members}", "--segment_size=4MiB",
                   "--disk_reserve=1MiB", f"--timeout_ms={PATIENCE * 1000}", *flags]
        super().__init__(Node(i + 1, command, directory) for i in range(count))
        self._command = command
        self._members = members

    def add_joiner(self):
        """Returns it once it listens. It is not ready until it holds a group."""
        number = len(self) + 1
        members = f"--members={self._members},{number}@{HOST}:{free_ports(1)[0]}"
        self.append(Node(number, [*self._command, members, "--join"], self[0].log.parent))
        self[-1].start()
        eventually("the joiner to listen", self[-1].listens)
        return self[-1]

    def heal(self):
        for node in self:
            if not node.process:
                node.start()
        eventually("all nodes to be ready", lambda: all(node.is_ready() for node in self))

    def others(self, node):
        return [other for other in self if other is not node]

    def master(self, group=0):
        def agreed():
            masters = {node.group(group)["master"] for node in self if node.process}
            return len(masters) == 1 and int(masters.pop() or 0)
        return self[eventually("a master", agreed) - 1]

    def restart_from_snapshots(self):
        """Afterwards nothing but a snapshot can have brought the state back."""
        for node in self:
            node.ctl("checkpoint")
            eventually("a trimmed log", lambda node=node: node.group()["trimmed_instance"] > 0)
        for node in self:
            node.end()
        self.heal()
