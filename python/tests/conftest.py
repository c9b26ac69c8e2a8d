import asyncio
import os

import httpx
import pytest

from cairn_checkpoints import AsyncCairn, Cairn
from support import Awaited, Wire, serve


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("CAIRN_", "LANGSMITH_", "LANGCHAIN_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server")) as started:
        yield started


@pytest.fixture
def token(server):
    """The token of a new owner."""
    return server.new_token()


@pytest.fixture(params=["sync", "async"])
def connect(request, server, token):
    """Makes clients of one owner. Each has a cache of its own, like a new process, and its `wire`."""
    loop = asyncio.new_event_loop()

    def make(**given):
        wire = Wire()
        options = {"url": server.url, "token": token, **given}
        if request.param == "sync":
            client = Cairn(http_client=httpx.Client(transport=wire), **options)
        else:
            client = Awaited(AsyncCairn(http_client=httpx.AsyncClient(transport=wire), **options), loop)
        client.wire = wire
        return client

    yield make
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()


@pytest.fixture
def cairn(connect):
    return connect()
