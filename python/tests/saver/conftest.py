import httpx
import pytest

from cairn_checkpoints.langgraph import CairnSaver
from support import Wire


@pytest.fixture
def new_saver(server, token):
    """Makes savers of one owner. Each remembers nothing, like a new process, and has its `wire`."""

    def make(**options):
        wire = Wire()
        clients = {"http_client": httpx.Client(transport=wire), "async_http_client": httpx.AsyncClient(transport=wire)}
        saver = CairnSaver(**{"url": server.url, "token": token, **clients, **options})
        saver.wire = wire
        return saver

    return make


@pytest.fixture
def saver(new_saver):
    return new_saver()
