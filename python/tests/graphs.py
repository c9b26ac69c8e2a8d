"""Real graphs for the saver's tests. Run as a program, it runs one of them in a process of its own."""

import json
import operator
import os
import signal
import subprocess
import sys
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Command, interrupt

from cairn_checkpoints.langgraph import CairnSaver


def add_each(messages, writes):
    for write in writes:
        messages = add_messages(messages, write)
    return messages


CHANNELS = {
    "plain": lambda: add_messages,
    "delta": lambda: DeltaChannel(add_each, snapshot_frequency=5),
    "transcript": lambda: TranscriptChannel,
}


def builder_of(channel="plain", **more):
    return StateGraph(TypedDict("State", {"messages": Annotated[list, CHANNELS[channel]()], **more}))


def thread(id="thread", **configurable):
    return {"configurable": {"thread_id": id, **configurable}}


def say(text):
    return {"messages": [HumanMessage(text)]}


def texts(state):
    """The contents of the messages in a graph's result, or in a snapshot."""
    return [message.content for message in (state if isinstance(state, dict) else state.values).get("messages", [])]


def echo(state):
    return {"messages": [AIMessage(f"re {state['messages'][-1].content}")]}


def chat(saver, channel="plain", node=echo, **options):
    return builder_of(channel).add_node("node", node).add_edge(START, "node").compile(saver, **options)


class Log(TypedDict):
    log: Annotated[list, operator.add]


def steps(saver, **nodes):
    """A graph that runs these nodes in turn."""
    return StateGraph(Log).add_sequence(nodes.items()).add_edge(START, next(iter(nodes))).compile(saver)


def logs(entry):
    return lambda _: {"log": [entry]}


def approval(saver):
    """A subgraph drafts, and then asks."""
    review = builder_of().add_sequence([("draft", echo), ("ask", lambda _: say(interrupt("Send it?")))])
    return chat(saver, node=review.add_edge(START, "draft").compile())


def _killed_in_its_second_step(saver):
    def die(_):
        os.kill(os.getpid(), signal.SIGKILL)

    steps(saver, a=logs("a, before the kill"), b=die).invoke({"log": []}, thread(), durability="sync")


_PROGRAMS = {
    "approve": lambda saver: texts(approval(saver).invoke(Command(resume="yes"), thread())),
    "be killed": _killed_in_its_second_step,
}


def run_elsewhere(program, url, token):
    environment = {"PATH": os.environ["PATH"], "CAIRN_URL": url, "CAIRN_TOKEN": token}
    return subprocess.run([sys.executable, __file__, program], env=environment, stdout=subprocess.PIPE, check=False)


if __name__ == "__main__":
    print(json.dumps(_PROGRAMS[sys.argv[1]](CairnSaver())))
