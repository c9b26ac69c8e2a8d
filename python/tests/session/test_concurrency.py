import asyncio
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from cairn_checkpoints import AsyncCairn, Cairn
from support import Wire


def test_threads_share_a_client_and_a_handle(server, token):
    with Cairn(url=server.url, token=token) as cairn, ThreadPoolExecutor(8) as pool:
        shared = cairn.session("shared")
        list(pool.map(lambda n: (shared.append("log", [n]), cairn.session(f"own-{n}").save({"n": n})), range(12)))
        assert sorted(shared.load().parts["log"]) == list(range(12))
        assert cairn.session("own-7").load().parts == {"n": 7}


def test_a_forked_child_works_though_its_parent_was_in_a_call(server, token):
    cairn = Cairn(url=server.url, token=token)
    session = cairn.session("run", expected_head=False)
    session.save({"n": 0})
    reading, may_end = threading.Event(), threading.Event()

    def slow_stream():
        reading.set()
        may_end.wait()
        yield b"late"

    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(session.save, {"stream": slow_stream()})
        reading.wait()
        child = multiprocessing.get_context("fork").Process(target=session.save, args=({"n": 1},), daemon=True)
        child.start()
        child.join(60)
        may_end.set()
        saving.result()
    assert child.exitcode == 0
    assert session.load().parts == {"n": 1, "stream": b"late"}


def test_an_async_client_serves_one_event_loop_after_another(server, token):
    session = AsyncCairn(url=server.url, token=token, retries=0).session("run")

    async def append_all(numbers):
        await asyncio.gather(*(session.append("log", [number]) for number in numbers))

    asyncio.run(append_all([1, 2, 3]))
    asyncio.run(append_all([4, 5]))
    assert asyncio.run(session.load()).parts == {"log": [1, 2, 3, 4, 5]}


async def test_the_sync_client_works_inside_an_event_loop(server, token):
    session = Cairn(url=server.url, token=token).session("run")
    session.save({"data": iter([b"a", b"b"])})
    assert b"".join(session.stream("data")) == b"ab"


async def test_a_save_that_was_cancelled_after_it_landed_locks_nobody_out(server, token):
    wire, landed, may_answer = Wire(), threading.Event(), threading.Event()
    async with AsyncCairn(url=server.url, token=token, http_client=httpx.AsyncClient(transport=wire)) as cairn:
        session = cairn.session("run")
        await session.save({"n": 1})
        wire.faults = [lambda send: (send(), landed.set(), may_answer.wait())[0]]
        saving = asyncio.create_task(session.save({"n": 2}))
        await asyncio.to_thread(landed.wait)
        saving.cancel()
        may_answer.set()
        with pytest.raises(asyncio.CancelledError):
            await saving
        assert (await session.save({"n": 3})).sequence == 3


async def test_only_the_async_client_takes_async_streams(server, token):
    async def chunks():
        await asyncio.sleep(0)
        yield b"data"

    session = AsyncCairn(url=server.url, token=token).session("run")
    await session.save({"data": chunks()})
    assert (await session.load()).parts == {"data": b"data"}
    with pytest.raises(TypeError, match="Use AsyncCairn"):
        Cairn(url=server.url, token=token).session("run").save({"data": chunks()})
