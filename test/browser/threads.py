"""The graphs of `threads.ts`, in LangGraph for Python.

It runs each in the thread of its name, and prints the text of each thread's messages as JSON. With a JSON object that
has a line of code for some graphs, it runs those lines instead, and prints the state that each returns.
"""

import contextlib
import json
import sys
from datetime import date
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.graph import START, StateGraph, add_messages
from langgraph.pregel._messages import _messages_delta_reducer
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from cairn_checkpoints.langgraph import CairnSaver


class Trip(BaseModel):
    city: str
    budget: float
    starts: date


def state_of(messages=add_messages):
    return TypedDict("State", {"messages": Annotated[list, messages], "city": str, "trip": Trip})


def chain(state, **nodes):
    return StateGraph(state).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def say(id, content):
    return AIMessage(id=id, content=content)


def plan(_):
    return {"city": "Paris", "messages": [say("plan", "Paris it is")]}


def approve(state):
    answer = interrupt({"question": f"Book {state['city']}?"})
    return {"messages": [say("answer", f"Approved: {answer}")]}


def ask(question):
    return lambda _: {"messages": [say(question, f"{question} {interrupt(question)}")]}


def book(state):
    return {"messages": [say("booked", f"Booked {state['city']}")]}


def weather(_):
    call = AIMessage(content="", tool_calls=[{"id": "c", "name": "weather", "args": {"city": "Oslo"}}])
    return {"messages": [call, ToolMessage(content="No such station", tool_call_id="c", status="error")]}


def charge(_):
    raise ValueError("The card was declined")


def edited(messages):
    return chain(
        state_of(messages),
        draft=lambda _: {"messages": [say("a", "First draft"), say("b", "A mistake")]},
        revise=lambda _: {"messages": [say("a", "Second draft")]},
        retract=lambda _: {"messages": [RemoveMessage(id="b")]},
    )


BUILDERS = {
    "booked": chain(state_of(), plan=plan, book=book),
    "waiting": chain(state_of(), plan=plan, approve=approve, book=book),
    "failing": chain(state_of(), weather=weather, charge=charge),
    "edited": edited(add_messages),
    "delta": edited(DeltaChannel(_messages_delta_reducer)),
    "snapshots": edited(DeltaChannel(_messages_delta_reducer, snapshot_frequency=2)),
    "transcript": edited(TranscriptChannel(list)),
    "nested": chain(state_of(), plan=plan, trip=chain(state_of(), book=book, approve=approve).compile()),
    "parallel": StateGraph(state_of())
    .add_node("hotel", ask("Hotel?"))
    .add_node("plan", plan)
    .add_node("train", ask("Train?"))
    .add_edge(START, "hotel")
    .add_edge(START, "plan")
    .add_edge(START, "train"),
    "fanned": StateGraph(state_of())
    .add_node("search", lambda sent: {"messages": [say(sent["city"], f"Found {sent['city']}")]})
    .add_conditional_edges(START, lambda _: [Send("search", {"city": city}) for city in ("Oslo", "Rome")]),
    "modelled": chain(
        state_of(),
        plan=lambda state: {**plan(state), "trip": Trip(city="Paris", budget=1.5, starts=date(2027, 5, 1))},
        book=lambda state: {"city": repr(state["trip"])},
    ),
}


def main():
    saver = CairnSaver()
    graphs = {name: builder.compile(checkpointer=saver) for name, builder in BUILDERS.items()}
    if len(sys.argv) > 1:
        scope = {"Command": Command, "answer": "yes", "answers": ["yes", "no"]}
        states = {name: eval(line, {**scope, "graph": graphs[name]}) for name, line in json.loads(sys.argv[1]).items()}
        return {
            name: {"city": state.get("city"), "said": [message.content for message in state["messages"]]}
            for name, state in states.items()
        }
    said = {}
    for name, graph in graphs.items():
        config = {"configurable": {"thread_id": name}}
        with contextlib.suppress(ValueError) if name == "failing" else contextlib.nullcontext():
            graph.invoke({"messages": [("user", "Plan a trip")]}, config, durability="sync")
        said[name] = [message.content for message in graph.get_state(config).values["messages"]]
    return said


print(json.dumps(main()))
