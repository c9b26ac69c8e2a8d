"""What LangGraph does not tell a saver: a run's input, its breakpoints, and a checkpoint's values when it was made."""

import asyncio
import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from cairn_checkpoints import NotFoundError
from graphs import Log, logs, steps, thread


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    def call(graph, given, **options):
        result = getattr(graph, request.param)(given, thread(), **options)
        return asyncio.run(result) if request.param == "ainvoke" else result

    return call


def status_of(saver):
    return saver.cairn.sessions.get("thread").status


def chain(state, saver, *nodes, **options):
    builder = StateGraph(state).add_sequence([(f"n{index}", node) for index, node in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile(saver, **options)


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("answer", ["yes", {"0" * 32: "yes"}])
def test_an_answer_to_a_thread_that_is_gone_runs_nothing(saver, invoke, answer, durability):
    ran = []
    with pytest.raises(NotFoundError, match="nothing to resume"):
        invoke(steps(saver, first=ran.append), Command(resume=answer), durability=durability)
    assert (ran, list(saver.cairn.sessions.list())) == ([], [])


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("stop", [{"interrupt_before": ["b"]}, {"interrupt_after": "*"}])
def test_a_thread_waits_at_a_breakpoint(saver, invoke, stop, durability):
    graph = steps(saver, a=logs("a"), b=logs("b"))
    invoke(graph, {"log": []}, durability=durability, **stop)
    assert status_of(saver) == "waiting"
    graph.update_state(thread(), {"log": ["edit"]})
    assert status_of(saver) == "waiting"
    assert invoke(graph, None, durability=durability, **stop)["log"] == ["a", "edit", "b"]
    assert status_of(saver) == "completed"


def test_a_breakpoint_after_a_subgraphs_question_waits_and_keeps_nobody_out(saver, new_saver, invoke):
    inner = chain(Log, None, lambda _: {"log": [interrupt("Ok?")]}, logs("sent"), interrupt_before=["n1"])
    for given, status in (({"log": []}, "waiting"), (Command(resume="yes"), "waiting"), (None, "completed")):
        result = invoke(steps(new_saver(), inner=inner), given)
        assert status_of(saver) == status
    assert result["log"] == ["yes", "sent"]


def test_a_stream_that_is_dropped_does_not_wait(saver):
    stream = steps(saver, a=logs("a"), b=logs("b")).stream({"log": []}, thread())
    next(stream)
    stream.close()
    assert status_of(saver) == "running"


def extend_each(log, writes):
    for write in writes:
        log += write
    return log


@pytest.mark.parametrize("reducer", [operator.iadd, DeltaChannel(extend_each, snapshot_frequency=2)])
def test_a_reducer_that_works_in_place_does_not_change_earlier_checkpoints(saver, new_saver, invoke, reducer):
    class State(TypedDict):
        log: Annotated[list, reducer]

    nodes = [logs(index) for index in range(4)]
    invoke(chain(State, saver, *nodes), {"log": []})
    history = chain(State, new_saver(), *nodes).get_state_history(thread())
    assert [found.values["log"] for found in history] == [[0, 1, 2, 3], [0, 1, 2], [0, 1], [0], [], []]


class Plan(BaseModel):
    stops: list[str]


@dataclass(frozen=True)
class Trip:
    plans: dict[str, Plan]


def test_what_a_node_changes_in_place_before_it_asks_is_changed_once(saver, new_saver, invoke):
    def trip():
        return Trip({"a": Plan(stops=[])})

    def ask(state):
        state["trip"].plans["a"].stops.append("Rome")
        interrupt("Ok?")
        return {"log": state["trip"].plans["a"].stops}

    def graph(saver):
        builder = StateGraph(TypedDict("State", {"trip": Trip, "log": Annotated[list, operator.add]}))
        builder.add_sequence([("plan", lambda _: {"trip": trip()}), ("ask", ask)]).add_edge(START, "plan")
        return builder.add_conditional_edges("plan", lambda _: Send("ask", {"trip": trip()})).compile(saver)

    questions = invoke(graph(saver), {"log": []})["__interrupt__"]
    answers = {question.id: "yes" for question in questions}
    assert invoke(graph(new_saver()), Command(resume=answers))["log"] == ["Rome", "Rome"]
