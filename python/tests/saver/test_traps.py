"""What other savers get wrong, and LangGraph's conformance suite does not test."""

import asyncio
import multiprocessing
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START

from cairn_checkpoints import (
    BadResponseError,
    ConflictError,
    HeadMovedError,
    NetworkError,
    NotFoundError,
    UnauthorizedError,
    UnsavableValueError,
)
from cairn_checkpoints.langgraph import CairnSaver
from graphs import CHANNELS, builder_of, chat, echo, say, texts, thread
from support import lose_answer, noise, passes


def checkpoint_with(id, **values):
    return empty_checkpoint() | {"id": id, "channel_values": values, "channel_versions": dict.fromkeys(values, id)}


def put(saver, config, id, metadata=None, **values):
    checkpoint = checkpoint_with(id, **values)
    return saver.put(config, checkpoint, metadata or {}, checkpoint["channel_versions"])


def test_writes_may_come_before_their_checkpoint_and_are_kept_by_langgraphs_rules(saver, new_saver):
    early = thread(checkpoint_id="1")
    saver.put_writes(early, [("a", "first"), ("__error__", "old")], "task-2", "path-1")
    saver.put_writes(early, [("a", "second"), ("__error__", "new"), ("b", b"\0\xff")], "task-2", "path-1")
    saver.put_writes(early, [("c", n) for n in range(100)], "task-1", "path-2")
    assert (saver.get_tuple(thread()), list(saver.list(None))) == (None, [])
    put(saver, thread(), "1")
    assert [write[1:] for write in new_saver().get_tuple(thread()).pending_writes] == [
        ("__error__", "new"),
        ("a", "first"),
        ("b", b"\0\xff"),
        *(("c", n) for n in range(100)),
    ]


def test_values_and_writes_larger_than_a_request_come_back(saver, new_saver):
    large = noise(7 << 20)
    saver.put_writes(put(saver, thread(), "1", data=large), [("data", large[::-1]), ("small", 1)], "task")
    found = new_saver().get_tuple(thread())
    assert found.checkpoint["channel_values"] == {"data": large}
    assert [value for _, _, value in found.pending_writes] == [large[::-1], 1]


def test_odd_channels_values_and_metadata_come_back(saver, new_saver):
    values = {f"c{n}": n for n in range(300)} | {"": None, "..": b"", "\n": bytearray(b"a"), "x" * 600: {1}}
    put(saver, thread(user="ann"), "1", {"note": "a\0b", "step": 2**60}, **values, __checkpoint__=1)
    found = new_saver().get_tuple(thread())
    assert found.checkpoint["channel_values"] == values | {"__checkpoint__": 1}
    assert found.metadata == {"note": "a\0b", "step": 2**60, "user": "ann"}
    with pytest.raises(UnsavableValueError, match="The value at client cannot be saved"):
        put(saver, thread(), "2", client=threading.Lock())


def test_the_latest_checkpoint_is_the_last_committed_whatever_the_clock_said(saver):
    put(saver, put(saver, thread(), "9", n=1), "1", n=2)
    assert saver.get_tuple(thread()).checkpoint["id"] == "1"
    assert [found.checkpoint["id"] for found in saver.list(thread())] == ["1", "9"]


@pytest.mark.parametrize("serde", [None, EncryptedSerializer.from_pycryptodome_aes(key=bytes(32))])
def test_a_put_may_be_repeated_but_not_changed(new_saver, serde):
    checkpoint = checkpoint_with("1", n=1)
    for _ in range(2):
        new_saver(serde=serde).put(thread(), checkpoint, {}, {"n": "1"})
    with pytest.raises(ConflictError):
        put(new_saver(serde=serde), thread(), "1", n=2)


def test_versions_differ_between_branches_and_follow_those_of_other_savers(saver):
    for current in (None, 7, 7.5, f"{7:032}.0.123456789"):
        one, other = saver.get_next_version(current, None), saver.get_next_version(current, None)
        assert one != other
        assert current is None or current < one < saver.get_next_version(other, None)


@pytest.mark.parametrize("id", [42, UUID(int=1), "..", "", "a\nb\0", '"quoted"', "a/b?c#é"])
def test_any_string_or_number_is_a_thread_id(saver, id):
    put(saver, thread(id), "1", n=1)
    assert saver.get_tuple(thread(id)).config["configurable"]["thread_id"] == id
    assert [found.config["configurable"]["thread_id"] for found in saver.list(None)] == [str(id)]


def test_a_config_without_a_usable_thread_id_reaches_no_thread(saver):
    for call in (
        lambda: saver.get_tuple(thread({"user": 1})),
        lambda: list(saver.list(thread(None))),
        lambda: list(saver.list({"configurable": {"threadId": "a"}})),
        lambda: saver.prune("thread", strategy="delete"),
    ):
        with pytest.raises(TypeError):
            call()
    assert saver.wire.traffic == []


def test_no_failure_passes_for_an_empty_thread(new_saver, server):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        for error, options in [
            (UnauthorizedError, {"token": "wrong"}),
            (BadResponseError, {"url": f"{server.url}/v1"}),
            (NetworkError, {"url": f"127.0.0.1:{reserved.getsockname()[1]}", "retries": 0}),
        ]:
            with pytest.raises(error):
                chat(new_saver(**options), node=pytest.fail).invoke(say("hi"), thread())
            with pytest.raises(error):
                list(new_saver(**options).list(thread()))
    saver = new_saver()
    saver.cairn.session("thread").save({"n": 1})
    with pytest.raises(ConflictError, match="not saved by LangGraph"):
        saver.get_tuple(thread())


def test_lost_answers_are_retried_and_save_nothing_twice(saver):
    saver.wire.faults = [passes, lose_answer, passes, lose_answer]
    chat(saver).invoke(say("hi"), thread())
    assert [texts(past) for past in chat(saver).get_state_history(thread())] == [["hi", "re hi"], ["hi"], []]


def test_a_write_that_the_server_refuses_does_not_take_its_checkpoint_down(saver):
    first, in_flight, may_end = put(saver, thread(), "1"), threading.Event(), threading.Event()
    saver.wire.faults = [lambda send: (in_flight.set(), may_end.wait(), send())[2]]
    with ThreadPoolExecutor(3) as pool:
        saving = pool.submit(put, saver, first, "2")
        in_flight.wait()
        good, bad = (pool.submit(saver.put_writes, first, [("a", 1)], task) for task in ("good", "x" * 600))
        put(saver, first, "3")
        may_end.set()
        assert (saving.exception(), good.exception(), bad.exception().code) == (None, None, "BAD_REQUEST")
    assert saver.get_tuple(first).pending_writes == [("good", "a", 1)]


def race(saver, other, channel):
    """Runs a turn with `saver`, during which a whole turn is run with `other`."""

    def overtaken(state):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(chat(other, channel).invoke, say("fast"), thread()).result()
        return echo(state)

    return chat(saver, channel, overtaken).invoke(say("slow"), thread(), durability="sync")


@pytest.mark.parametrize("channel", CHANNELS)
def test_of_two_runs_at_once_the_second_to_save_fails(saver, channel):
    with pytest.raises(HeadMovedError, match="Another run has moved the thread"):
        race(saver, saver, channel)
    assert texts(chat(saver, channel).get_state(thread())) == ["slow", "fast", "re fast"]


@pytest.mark.parametrize("channel", CHANNELS)
def test_two_runs_at_once_may_be_allowed_to_branch(new_saver, channel):
    race(new_saver(on_conflict="branch"), new_saver(on_conflict="branch"), channel)
    history = [texts(past) for past in chat(new_saver(), channel).get_state_history(thread())]
    assert history[:2] == [["slow", "re slow"], ["slow", "fast", "re fast"]]


async def test_a_run_that_has_lost_does_not_change_a_subgraph_that_keeps_its_state(new_saver):
    def graph(saver):
        return chat(saver, node=chat(True))

    loser, winner = new_saver(), new_saver()
    await graph(winner).ainvoke(say("one"), thread())
    overtake = graph(winner).invoke
    loser.wire.faults = [
        lambda send: (send(), ThreadPoolExecutor(1).submit(overtake, say("won"), thread()).result())[0]
    ]
    with pytest.raises(HeadMovedError):
        await graph(loser).ainvoke(say("lost"), thread())
    assert texts(winner.get_tuple(thread(checkpoint_ns="node")).checkpoint["channel_values"])[-1] == "re won"


def test_a_run_that_outlives_its_thread_does_not_bring_it_back(saver):
    def delete_and_call(state):
        saver.delete_thread("thread")
        return chat(None).invoke(state)

    with pytest.raises(NotFoundError, match="is gone"):
        chat(saver, node=delete_and_call).invoke(say("secret"), thread(), durability="sync")
    assert list(saver.list(thread())) == []
    assert texts(chat(saver).invoke(say("new"), thread())) == ["new", "re new"]


@pytest.mark.parametrize("channel", ["delta", "transcript"])
@pytest.mark.parametrize("cache_bytes", [0, 1 << 20])
def test_no_message_is_lost_with_the_checkpoints_before_it(new_saver, server, channel, cache_bytes):
    saver = new_saver(retention={"max_count": 2}, cache_bytes=cache_bytes)
    graph, expected = chat(saver, channel), []
    for turn, tidy in enumerate([server.sweep, lambda: saver.prune(["thread"])] * 2):
        graph.invoke(say(f"q{turn}"), thread())
        expected += [f"q{turn}", f"re q{turn}"]
        tidy()
        assert len(list(saver.list(thread()))) <= 2
    saver.fork(thread(), thread_id="fork")
    saver.copy_thread("thread", "copy")
    saver.delete_thread("thread")
    for id in ("fork", "copy"):
        reader = new_saver()
        assert texts(chat(reader, channel).get_state(thread(id))) == expected
        assert len(reader.wire.traffic) == 1


@pytest.mark.parametrize("channel", CHANNELS)
def test_a_checkpoint_is_copied_after_its_parent_has_gone(saver, new_saver, channel):
    graph = chat(saver, channel)
    graph.invoke(say("hi"), thread())
    saver.prune(["thread"])
    graph.update_state(thread(), None, "__copy__")
    saver.prune(["thread"])
    assert texts(chat(new_saver(), channel).get_state(thread())) == ["hi", "re hi"]


def test_parallel_writes_to_a_delta_channel_are_replayed_in_the_order_of_the_run(saver, new_saver):
    builder = builder_of("delta")
    for name in "edcba":
        builder.add_node(name, lambda _, name=name: say(name)).add_edge(START, name)
    assert texts(builder.compile(saver).invoke(say("go"), thread())) == ["go", *"abcde"]
    assert texts(builder.compile(new_saver()).get_state(thread())) == ["go", *"abcde"]


def test_one_saver_serves_threads_event_loops_and_forked_children(server, token):
    with CairnSaver(url=server.url, token=token) as saver, ThreadPoolExecutor(4) as pool:
        graph = chat(saver)
        runs = [pool.submit(graph.invoke, say("hi"), thread(f"sync-{n}")) for n in range(2)]
        runs += [pool.submit(asyncio.run, graph.ainvoke(say("hi"), thread(f"async-{n}"))) for n in range(2)]
        assert [texts(run.result()) for run in runs] == [["hi", "re hi"]] * 4
        child = multiprocessing.get_context("fork").Process(target=graph.invoke, args=(say("more"), thread("sync-0")))
        child.start()
        child.join()
        assert texts(graph.get_state(thread("sync-0"))) == ["hi", "re hi", "more", "re more"]


def test_a_limited_token_keeps_its_threads_under_its_session(saver, new_saver):
    saver.cairn.sessions.put("sandbox")
    token = saver.cairn.tokens.create(scopes=["read", "write"], session="sandbox").token
    chat(new_saver(token=token, parent_session="sandbox"), node=chat(None)).invoke(say("hi"), thread())
    assert saver.cairn.sessions.get("sandbox/thread").parent_session == "sandbox"
    assert texts(chat(new_saver(parent_session="sandbox")).get_state(thread())) == ["hi", "re hi"]
