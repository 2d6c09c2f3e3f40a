import contextlib
import tempfile

import pytest

from ensemble import Ensemble, Server, coordinator
from processes import eventually, free_ports


@contextlib.contextmanager
def _ensemble(**options):
    with tempfile.TemporaryDirectory(prefix="synod-test-") as directory:
        servers = Ensemble(directory, **options)
        try:
            with servers:
                yield servers
                for server in servers.running():
                    server.check_alive()
        finally:
            for server in servers.servers:  # pytest shows this only after a failure.
                print(f"--- {server.address}\n{server.output()[-3000:]}")


@pytest.fixture
def make_ensemble():
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(_ensemble(**options))


@pytest.fixture
def ensemble(make_ensemble):
    return make_ensemble()


@pytest.fixture(scope="module")
def shared_ensemble():
    """For tests that stop no server."""
    with _ensemble() as servers:
        yield servers


@pytest.fixture
def standalone(tmp_path):
    servers = []

    def start(settings="", flags=(), admin=False):
        port, = free_ports(1)
        (tmp_path / "zoo.cfg").write_text(f"dataDir={tmp_path}/data\nclientPort={port}\n{settings}")
        servers.append(Server([coordinator(), *flags], tmp_path, port))
        if admin:
            servers[-1].add_admin()
        servers[-1].start()
        eventually("a standalone server", lambda: servers[-1].mode() == "standalone")
        return servers[-1]
    yield start
    for server in servers:
        if server.process:
            server.process.kill()
            server.process.wait()
        print(server.output()[-3000:])


@pytest.fixture
def secret(tmp_path):
    """Writes a private file, and gives its path."""
    def write(name, text):
        (tmp_path / name).write_text(text + "\n")
        (tmp_path / name).chmod(0o600)
        return tmp_path / name
    return write


@pytest.fixture
def guarded(standalone, secret):
    """A server whose password is "sesame"."""
    return standalone(f"synod.passwordFile={secret('password', 'sesame')}\n")
