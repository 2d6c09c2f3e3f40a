import contextlib
import tempfile

import pytest

from ensemble import Ensemble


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
