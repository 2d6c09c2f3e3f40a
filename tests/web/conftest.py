import contextlib
import pathlib
import signal
import tempfile

import pytest

from nodes import Nodes


@contextlib.contextmanager
def _running(name, *flags, count=3):
    with tempfile.TemporaryDirectory(prefix="synod-test-") as directory:
        nodes = Nodes(name, pathlib.Path(directory), flags, count)
        try:
            nodes.heal()
            yield nodes
            for node in nodes:
                if node.process:
                    node.end(signal.SIGTERM)
        finally:
            for node in nodes:
                if node.process:
                    node.process.kill()
                    node.process.wait()
                print(node.log.read_text(errors="replace")[-3000:])  # Shown after a failure.


@pytest.fixture(scope="module")
def start_shared():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(_running(*arguments, **options))


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(_running(*arguments, **options))
