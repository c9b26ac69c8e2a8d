import json
import os
import sys
import types
from contextlib import ExitStack
from dataclasses import dataclass

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from cairn_checkpoints import ConflictError, UnauthorizedError
from cairn_checkpoints._transport.blocking import iterate
from cairn_checkpoints.langgraph import CopyReport, acopy_threads, copy_threads
from cairn_checkpoints.langgraph._copy.savers import AnySaver
from graphs import CHANNELS, Log, approval, builder_of, chat, logs, run_elsewhere, say, steps, texts, thread
from postgres import serve_postgres


@pytest.fixture(scope="module")
def new_database():
    with serve_postgres() as url, psycopg.connect(url, autocommit=True) as connection:

        def make():
            schema = f"test_{os.urandom(4).hex()}"
            connection.execute(f"CREATE SCHEMA {schema}")
            return f"{url}?options=-csearch_path%3D{schema}"

        yield make


@pytest.fixture
def open_saver(new_database):
    with ExitStack() as stack:

        def make(kind):
            opening = PostgresSaver.from_conn_string(new_database()) if kind == "postgres" else None
            saver = stack.enter_context(opening or SqliteSaver.from_conn_string(":memory:"))
            saver.setup()
            return saver

        yield make


each_kind = pytest.mark.parametrize("kind", ["sqlite", "postgres"])


def history_of(graph):
    states = graph.get_state_history(thread())
    return [
        (state.config["configurable"]["checkpoint_id"], state.created_at, state.next, texts(state)) for state in states
    ]


def reasons_of(source, target, **options):
    with pytest.raises(ConflictError) as raised:
        copy_threads(source, target, **options)
    return raised.value.details["threads"]


@each_kind
def test_a_thread_that_waits_in_a_subgraph_is_in_the_inbox_and_resumes_in_a_new_process(
    kind, open_saver, new_saver, server, token
):
    source, cairn, reports = open_saver(kind), new_saver(labels=["user_id"]), []
    approval(source).invoke(say("hello"), thread(user_id="ann"))
    assert copy_threads(source, cairn, on_progress=reports.append) == CopyReport(1, threads=1, checkpoints=5)
    assert [report.checkpoints for report in reports] == [1, 2, 3, 4, 5, 5]
    waiting = cairn.cairn.sessions.list(status="waiting", labels={"user_id": "ann"})
    assert [session.id for session in waiting] == ["thread"]

    assert json.loads(run_elsewhere("approve", server.url, token).stdout) == ["hello", "re hello", "yes"]
    assert copy_threads(source, cairn) == CopyReport(1, threads=1, ahead=("thread",))
    assert cairn.cairn.sessions.get("thread").status == "completed"

    copy_threads(cairn, source)
    assert history_of(approval(source)) == history_of(approval(cairn))


@each_kind
def test_a_waiting_thread_leaves_cairn_and_resumes(kind, open_saver, saver):
    approval(saver).invoke(say("hello"), thread())
    copy_threads(saver, target := open_saver(kind))
    assert texts(approval(target).invoke(Command(resume="yes"), thread())) == ["hello", "re hello", "yes"]


@each_kind
@pytest.mark.parametrize("channel", ["plain", "delta"])
def test_a_history_with_a_branch_goes_in_and_out_whole(kind, channel, open_saver, saver):
    source, target = open_saver(kind), open_saver(kind)
    graph = chat(source, channel)
    graph.invoke(say("a"), thread())
    first = graph.get_state(thread()).config
    graph.invoke(say("b"), thread())
    graph.invoke(say("c"), first)
    copy_threads(source, saver)
    graph.invoke(say("d"), thread())
    assert copy_threads(source, saver).checkpoints == 3
    copy_threads(saver, target)
    for copied in (chat(saver, channel), chat(target, channel)):
        assert history_of(copied) == history_of(graph)
        assert texts(copied.invoke(say("e"), thread())) == [*texts(graph.get_state(thread())), "e", "re e"]


@pytest.mark.parametrize(("kind", "channel"), [("sqlite", "delta"), *(("postgres", channel) for channel in CHANNELS)])
def test_forked_and_rewound_threads_leave_with_what_they_inherited(kind, channel, open_saver, saver):
    graph, target = chat(saver, channel), open_saver(kind)
    graph.invoke(say("a"), thread())
    first = graph.get_state(thread()).config
    for text in "bc":
        graph.invoke(say(text), thread())
    fork = saver.fork(thread(), thread_id="fork")
    saver.rewind(first)
    assert copy_threads(saver, target).threads == 2
    assert copy_threads(saver, target) == CopyReport(2, threads=2)
    assert texts(chat(target, channel).invoke(say("d"), fork))[::2] == ["a", "b", "c", "d"]
    assert texts(chat(target, channel).invoke(say("e"), thread()))[::2] == ["a", "e"]


def test_a_thread_comes_back_from_a_saver_that_lends_snapshots_between_checkpoints(open_saver, saver):
    for text in "abcdef":
        chat(saver, "delta").invoke(say(text), thread())
    copy_threads(saver, postgres := open_saver("postgres"))
    assert copy_threads(postgres, saver) == CopyReport(1, threads=1)


def test_a_pruned_thread_moves_in(open_saver, saver):
    source = open_saver("postgres")
    for text in "abcd":
        chat(source, "delta").invoke(say(text), thread())
    source.prune(["thread"])
    copy_threads(source, saver)
    assert texts(chat(saver, "delta").get_state(thread()))[::2] == ["a", "b", "c", "d"]


def test_a_finished_task_does_not_run_again_and_a_second_question_is_not_undone(open_saver, saver):
    def graph_of(checkpointer, work):
        builder = StateGraph(Log).add_node("ask", lambda _: {"log": [interrupt("first?"), interrupt("second?")]})
        return builder.add_node("work", logs(work)).add_edge(START, "ask").add_edge(START, "work").compile(checkpointer)

    source = open_saver("postgres")
    graph_of(source, "before").invoke({"log": []}, thread())
    copy_threads(source, saver)
    assert saver.cairn.sessions.get("thread").status == "waiting"
    graph_of(saver, "after").invoke(Command(resume="one"), thread())
    assert copy_threads(source, saver).ahead == ("thread",)
    assert graph_of(saver, "after").invoke(Command(resume="two"), thread())["log"] == ["one", "two", "before"]


def test_parallel_writes_to_a_delta_channel_keep_their_order_through_moves_in_one_step(open_saver, saver):
    def graph_of(checkpointer):
        builder = builder_of("delta").add_node("ask", lambda name: say(interrupt(name)))
        return builder.add_conditional_edges(START, lambda _: [Send("ask", name) for name in "ab"]).compile(
            checkpointer
        )

    postgres = open_saver("postgres")
    questions = graph_of(postgres).invoke(say("hi"), thread())["__interrupt__"]
    for question, savers in zip(
        sorted(questions, key=lambda q: q.value), [(postgres, saver), (saver, postgres)], strict=True
    ):
        copy_threads(*savers)
        graph_of(savers[1]).invoke(Command(resume={question.id: question.value}), thread())
    copy_threads(postgres, saver)
    assert texts(graph_of(saver).get_state(thread())) == ["hi", "a", "b"]


async def test_async_and_encrypting_savers(new_database, new_saver):
    serde = EncryptedSerializer.from_pycryptodome_aes(key=b"0123456789abcdef")
    cairn = new_saver(serde=serde)
    async with AsyncPostgresSaver.from_conn_string(new_database(), serde=serde) as source:
        await source.setup()
        for id in (1, "two"):
            await chat(source).ainvoke(say(f"in {id}"), thread(str(id)))
        assert await acopy_threads(source, cairn, thread_ids=[1, "two"]) == CopyReport(2, threads=2, checkpoints=6)
        assert await acopy_threads(source, cairn) == CopyReport(2, threads=2)
    assert texts(await chat(cairn).aget_state(thread(1))) == ["in 1", "re in 1"]


async def test_a_saver_without_async_methods_is_refused_by_name(open_saver, saver):
    with pytest.raises(TypeError, match="The source, a PostgresSaver, has no async methods"):
        await acopy_threads(open_saver("postgres"), saver)


def test_a_copy_that_is_stopped_goes_on_and_brings_back_nothing_that_was_pruned(saver):
    def stop(report):
        if report.checkpoints == 2:
            raise KeyboardInterrupt

    source = InMemorySaver()
    for text in "ab":
        chat(source, "transcript").invoke(say(text), thread())
    with pytest.raises(KeyboardInterrupt):
        copy_threads(source, saver, on_progress=stop)
    assert copy_threads(source, saver).checkpoints == 4
    assert history_of(chat(saver, "transcript")) == history_of(chat(source, "transcript"))
    saver.prune(["thread"])
    assert copy_threads(source, saver) == CopyReport(1, threads=1)


def test_pages_miss_no_checkpoint_even_where_threads_have_the_same_ids(open_saver):
    source = open_saver("postgres")
    for count in (3, 210, 30):
        checkpoint = empty_checkpoint()
        for index in range(count):
            source.put(thread(f"t{index}", checkpoint_ns=""), checkpoint, {}, {})
    links = list(iterate(AnySaver(source, is_async=False).links(None)))
    assert len(links) == len(set(links)) == 243


def test_an_object_whose_class_cannot_be_imported_is_not_copied_as_plain_data(open_saver, saver, monkeypatch):
    @dataclass
    class Order:
        id: int

    Order.__module__ = "shop"
    source = open_saver("sqlite")
    steps(source, a=logs(Order(7))).invoke({"log": []}, thread())
    assert "cannot make a shop.Order" in reasons_of(source, saver)["thread"]
    monkeypatch.setitem(sys.modules, "shop", types.SimpleNamespace(Order=Order, __spec__=None))
    copy_threads(source, saver)
    assert steps(saver, a=logs("")).get_state(thread()).values == {"log": [Order(7)]}


def test_threads_that_cannot_be_copied_are_named_and_the_others_are_copied(open_saver, saver, new_saver):
    target = open_saver("postgres")
    for checkpointer in (saver, target):
        chat(checkpointer).invoke(say("mine"), thread("taken"))
    saver.put(thread("lossy"), empty_checkpoint(), {"note": "Postgres drops \0"}, {})
    chat(saver).invoke(say("a"), thread())
    for _ in ("first", "again"):
        reasons = reasons_of(saver, target, thread_ids=["taken", "lossy", "absent", "thread"])
        assert reasons.pop("taken") == "The source and the target each have steps that the other lacks"
        assert reasons.pop("lossy").endswith("in the metadata")
        assert reasons == {"absent": "The source has no such thread"}
    assert texts(chat(target).get_state(thread())) == ["a", "re a"]
    with pytest.raises(TypeError, match="must be a list"):
        copy_threads(saver, target, thread_ids="thread")
    with pytest.raises(TypeError, match="must be a saver"):
        copy_threads(SqliteSaver.from_conn_string(":memory:"), saver)
    with pytest.raises(UnauthorizedError):
        copy_threads(target, new_saver(token="wrong"))
