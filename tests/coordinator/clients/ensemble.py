"""Servers as real processes, on free loopback ports."""
import contextlib
import os
import pathlib
import signal
import socket
import subprocess

from processes import HOST, PATIENCE, eventually, free_ports, spawn

ZOOKEEPER_JAR = "/usr/share/java/zookeeper.jar"
ZOOKEEPER_MAIN = ["-Dzookeeper.jmx.log4j.disable=true", "-cp", ZOOKEEPER_JAR,
                  "org.apache.zookeeper.server.quorum.QuorumPeerMain"]
MODES = ("standalone", "leader", "follower", "observer")


def coordinator():
    return os.environ["SYNOD_COORDINATOR"]


class Server:
    def __init__(self, command, directory, port):
        self.command = command
        self.directory = directory
        self.port = port
        self.address = f"{HOST}:{port}"
        self.process = None
        self.admin_flags = []

    def add_admin(self):
        """From its next start it has an admin server, which `ctl` talks to."""
        token = self.directory / "token"
        token.write_text("a-token-for-the-tests-0123456789")
        token.chmod(0o600)
        address = f"--admin={HOST}:{free_ports(1)[0]}"
        self.command = [*self.command, address, f"--admin_token_file={token}"]
        self.admin_flags = [address, f"--token_file={token}"]

    def ctl(self, *arguments):
        subprocess.run([os.environ["SYNODCTL"], *self.admin_flags, *arguments], check=True,
                       timeout=PATIENCE)

    def start(self):
        with open(self.directory / "output", "ab") as output:
            self.process = spawn([*self.command, self.directory / "zoo.cfg"],
                                 stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def output(self):
        return (self.directory / "output").read_text(errors="replace")

    def check_alive(self):
        assert self.process.poll() is None, f"a server ended by itself:\n{self.output()[-4000:]}"

    def kill(self):
        self.check_alive()
        self.process.kill()
        self.process.wait()
        self.process = None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    @contextlib.contextmanager
    def frozen(self):
        self.freeze()
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def ask(self, word):
        """The whole answer to a four-letter word."""
        with socket.create_connection((HOST, self.port), PATIENCE) as connection:
            connection.sendall(word.encode())
            return connection.makefile().read()

    def mode(self):
        """One of MODES, or None while it does not serve."""
        self.check_alive()
        with contextlib.suppress(ConnectionError):
            for line in self.ask("srvr").splitlines():
                if line.startswith("Mode: "):
                    mode = line.removeprefix("Mode: ")
                    return mode if mode in MODES else None
        return None


class Ensemble:
    """As a context, it runs from when all its servers serve."""

    def __init__(self, directory, command=None, observers=0, settings=()):
        roles = ["participant"] * 3 + ["observer"] * observers
        ports = [free_ports(3) for _ in roles]
        members = [f"server.{i + 1}={HOST}:{ports[i][1]}:{ports[i][2]}:{role}"
                   for i, role in enumerate(roles)]
        self.servers = []
        for i in range(len(roles)):
            home = pathlib.Path(directory) / str(i + 1)
            (home / "data").mkdir(parents=True)
            (home / "data/myid").write_text(f"{i + 1}\n")
            lines = ["tickTime=2000", "initLimit=10", "syncLimit=5", f"dataDir={home}/data",
                     f"clientPort={ports[i][0]}", f"clientPortAddress={HOST}", *settings, *members]
            (home / "zoo.cfg").write_text("\n".join(lines) + "\n")
            self.servers.append(Server(command or [coordinator()], home, ports[i][0]))
        self.hosts = ",".join(server.address for server in self.servers)

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            self.heal()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        for server in self.running():
            server.process.kill()
            server.process.wait()

    def running(self):
        return [server for server in self.servers if server.process]

    def others(self, server):
        return [other for other in self.running() if other is not server]

    def at(self, port):
        return next(server for server in self.servers if server.port == port)

    def heal(self):
        """Starts the servers that are down, and waits until all serve."""
        for server in self.servers:
            if not server.process:
                server.start()
        self.leader()

    def leader(self):
        """Waits until one running server leads and the others follow."""
        def settled():
            modes = [server.mode() for server in self.running()]
            if None not in modes and modes.count("leader") == 1:
                return self.running()[modes.index("leader")]
            return None
        return eventually("one leader", settled)

    def with_role(self, role):
        leader = self.leader()
        return leader if role == "leader" else self.others(leader)[0]
