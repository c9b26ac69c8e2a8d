import httpx
import pytest

from support import Wire


@pytest.fixture
def opened(server, token):
    """Makes adapters of one owner. Each remembers nothing, like a new process, and has its `wire`."""

    def make(adapter, *arguments, **given):
        wire = Wire()
        options = {"url": server.url, "token": token, "http_client": httpx.AsyncClient(transport=wire), **given}
        made = adapter(*arguments, **options)
        made.wire = wire
        return made

    return make
