import asyncio
import json
import signal

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from cairn_checkpoints import ConflictError
from graphs import CHANNELS, Log, approval, chat, logs, run_elsewhere, say, steps, texts, thread
from support import text


def history_of(graph):
    return [
        (snapshot.metadata["source"], snapshot.metadata["step"], snapshot.next, texts(snapshot))
        for snapshot in graph.get_state_history(thread())
    ]


@pytest.mark.parametrize("channel", CHANNELS)
def test_history_replay_and_edits_are_as_with_langgraphs_own_saver(new_saver, channel):
    def travel(open_saver):
        def graph():
            return chat(open_saver(), channel)

        graph().invoke(say("one"), thread())
        last = graph().invoke(say("two"), thread(), durability="exit")["messages"][-1]
        graph().update_state(thread(), {"messages": [AIMessage("edited", id=last.id)]})
        before_answer = next(past for past in graph().get_state_history(thread()) if past.next == ("node",))
        results = [texts(graph().invoke(None, before_answer.config))]
        results.append(texts(graph().invoke(None, graph().update_state(before_answer.config, say("instead"), START))))
        results.append(texts(graph().invoke(None, graph().update_state(before_answer.config, None, "__copy__"))))
        first = graph().get_state(thread()).values["messages"][0]
        results.append(texts(graph().invoke({"messages": [RemoveMessage(first.id), "three"]}, thread())))
        return results, history_of(graph())

    memory = InMemorySaver()
    assert travel(new_saver) == travel(lambda: memory)


@pytest.mark.parametrize("channel", CHANNELS)
async def test_sync_and_async_runs_take_turns_and_send_each_text_once(saver, new_saver, channel):
    said = [text(4000, turn) for turn in range(6)]
    graph = chat(saver, channel, lambda state: {"messages": [AIMessage(text(8000, -len(state["messages"])))]})
    for turn, question in enumerate(said):
        saver.wire.traffic.clear()
        await (graph.ainvoke if turn % 2 else lambda *args: asyncio.to_thread(graph.invoke, *args))(
            say(question), thread()
        )
        assert saver.wire.sent < 1.5 * 12_000 + 3 * 2000
    assert texts(await chat(new_saver(), channel).aget_state(thread()))[::2] == said


def test_a_subgraph_that_a_new_saver_resumes_does_not_send_its_earlier_work_again(new_saver):
    draft = text(30_000, 1)
    writer = StateGraph(Log).add_node("draft", lambda _: {"log": [draft]}).add_edge(START, "draft")
    writer.add_node("review", lambda _: interrupt("Send it?") and None).add_edge("draft", "review")
    builder = StateGraph(Log).add_node("writer", writer.compile()).add_edge(START, "writer")
    builder.compile(checkpointer=new_saver()).invoke({"log": []}, thread())
    saver = new_saver()
    builder.compile(checkpointer=saver).invoke(Command(resume="yes"), thread())
    assert saver.wire.sent < 10_000
    assert builder.compile(checkpointer=new_saver()).get_state(thread()).values["log"] == [draft]


@pytest.mark.parametrize("defer", [False, True])
def test_conditional_routing_sends_and_a_join(saver, defer):
    builder = StateGraph(Log)
    builder.add_node("work", lambda n: {"log": [n]}).add_node("beside", logs("beside")).add_node(
        "sum", logs("sum"), defer=defer
    )
    builder.add_conditional_edges(START, lambda _: ["beside", *(Send("work", n) for n in range(12))])
    builder.add_edge(["work", "beside"], "sum")
    builder.add_conditional_edges("sum", lambda state: END if state["log"].count("sum") == 2 else "sum")
    expected = ["beside", *range(12), "sum", "sum"]
    assert builder.compile(saver).invoke({"log": []}, thread())["log"] == expected
    assert builder.compile(saver).get_state(thread()).values["log"] == expected
    assert saver.cairn.sessions.get("thread").status == "completed"


def test_a_subgraphs_approval_is_given_in_another_process(saver, server, token):
    graph = approval(saver)
    assert graph.invoke(say("hi"), thread())["__interrupt__"][0].value == "Send it?"
    assert texts(graph.get_state(thread(), subgraphs=True).tasks[0].state) == ["hi", "re hi"]
    assert json.loads(run_elsewhere("approve", server.url, token).stdout) == ["hi", "re hi", "yes"]
    assert texts(graph.get_state(thread())) == ["hi", "re hi", "yes"]


def test_a_killed_run_goes_on_after_its_last_step(saver, server, token):
    assert run_elsewhere("be killed", server.url, token).returncode == -signal.SIGKILL
    assert steps(saver, a=pytest.fail, b=logs("b")).invoke(None, thread())["log"] == ["a, before the kill", "b"]


def test_a_failed_step_does_not_repeat_the_tasks_that_succeeded(new_saver):
    def graph(good, bad):
        builder = StateGraph(Log).add_node("a", good).add_node("b", bad)
        return builder.add_edge(START, "a").add_edge(START, "b").compile(new_saver())

    with pytest.raises(ZeroDivisionError):
        graph(logs("a"), lambda _: 1 / 0).invoke({"log": []}, thread() | {"max_concurrency": 1})
    assert new_saver().cairn.sessions.get("thread").status == "failed"
    assert graph(pytest.fail, logs("b")).invoke(None, thread())["log"] == ["a", "b"]


async def test_the_functional_api_keeps_its_tasks_results(new_saver):
    calls = []

    @task
    async def double(n):
        calls.append(n)
        return 2 * n

    async def workflow(n, *, previous=None):
        return [previous, await double(n), interrupt("More?")]

    await entrypoint(new_saver())(workflow).ainvoke(4, thread())
    assert await entrypoint(new_saver())(workflow).ainvoke(Command(resume="no"), thread()) == [None, 8, "no"]
    assert calls == [4]
    assert new_saver().cairn.sessions.get("thread").status == "completed"


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def test_create_agent_calls_a_tool_and_remembers(new_saver):
    def weather(city: str) -> str:
        """Gives the weather."""
        return f"Sun in {city}"

    call = AIMessage("", tool_calls=[{"id": "1", "name": "weather", "args": {"city": "Rome"}}])
    model = ScriptedModel(messages=iter([call, "Sunny.", "You are welcome."]))
    create_agent(model, [weather], checkpointer=new_saver()).invoke(say("Rome?"), thread())
    result = create_agent(model, [weather], checkpointer=new_saver()).invoke(say("Thanks"), thread())
    assert texts(result) == ["Rome?", "", "Sun in Rome", "Sunny.", "Thanks", "You are welcome."]
    assert result["messages"][1].tool_calls[0]["args"] == {"city": "Rome"}


@pytest.mark.parametrize("channel", CHANNELS)
def test_an_encrypting_serialiser_lets_no_text_reach_the_server(new_saver, channel):
    serde = EncryptedSerializer.from_pycryptodome_aes(key=bytes(32))
    for question in ("a secret", "another"):
        chat(new_saver(serde=serde), channel).invoke(say(question), thread(user="a secret user"))
    saver = new_saver(serde=serde)
    assert texts(chat(saver, channel).get_state(thread())) == ["a secret", "re a secret", "another", "re another"]
    checkpoints = saver.cairn.checkpoints
    for found in checkpoints.list(include=["attachments"]):
        stored = [checkpoints.read_part(found.id, name) for name in found.parts]
        stored += [checkpoints.read_attachment(found.id, name) for name in found.attachments]
        assert b"secret" not in b"".join(stored) + repr(found).encode()
    with pytest.raises(ConflictError, match="another serialiser"):
        new_saver().get_tuple(thread())


@pytest.mark.parametrize(("before", "after"), [("plain", "delta"), ("delta", "plain"), ("transcript", "delta")])
def test_a_channel_may_change_its_kind(new_saver, before, after):
    chat(new_saver(), before).invoke(say("one"), thread())
    chat(new_saver(), after).invoke(say("two"), thread())
    assert texts(chat(new_saver(), after).get_state(thread())) == ["one", "re one", "two", "re two"]
