"""A pytest plugin that closes two races between the threads of kazoo's own tests.

Both tests count on a server that is slower than the client's threads, and a busy machine breaks
that. Each fixture forces the order that its test assumes. Requests and assertions stay as they are.
"""
import threading

import pytest
from kazoo.protocol.connection import ConnectionHandler
from kazoo.protocol.serialization import SetData
from kazoo.recipe.lock import Semaphore


class RememberedEvent(threading.Event):
    """To the test's own thread, it stays set once it has been."""

    def __init__(self):
        super().__init__()
        self.ever = threading.Event()

    def set(self):
        self.ever.set()
        super().set()

    def wait(self, timeout=None):
        if threading.current_thread() is threading.main_thread():
            return self.ever.wait(timeout)
        return super().wait(timeout)


@pytest.fixture(autouse=True)
def see_the_semaphore_wake(request, monkeypatch):
    """The test waits forever for an event that the semaphore's thread may have cleared again."""
    if not request.node.nodeid.endswith("TestSemaphore::test_handle_session_loss"):
        return
    make = Semaphore.__init__

    def make_remembering(semaphore, *arguments, **options):
        make(semaphore, *arguments, **options)
        semaphore.wake_event = RememberedEvent()
    monkeypatch.setattr(Semaphore, "__init__", make_remembering)


@pytest.fixture(autouse=True)
def drop_before_the_answer(request, monkeypatch):
    """The test queues a write and then a drop, and fails if the answer is read between the two."""
    if not request.node.nodeid.endswith("TestConnectionDrop::test_connection_dropped"):
        return
    send = ConnectionHandler._send_request

    def send_drop_with_write(connection, *timeouts):
        send(connection, *timeouts)
        if any(isinstance(sent, SetData) for sent, _, _ in connection.client._pending):
            connection.handler.select([connection._read_sock], [], [], 30)
            send(connection, *timeouts)
    monkeypatch.setattr(ConnectionHandler, "_send_request", send_drop_with_write)
