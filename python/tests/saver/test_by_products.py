"""Each graph makes a large value besides its state, on every turn a little longer, in a form that the state lacks."""

import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from graphs import thread
from support import text


class State(MessagesState):
    prompt: str


def answer(state):
    return {"messages": [AIMessage(text(150, len(state["messages"])))]}


def join_prompt(state):
    return answer(state) | {"prompt": "\n".join(message.content for message in state["messages"])}


def plain(messages):
    return [{"role": message.type, "content": message.content, "id": message.id} for message in messages]


def steps(*nodes, state=State):
    named = [(f"step{at}", node) for at, node in enumerate(nodes)]
    return StateGraph(state).add_sequence(named).add_edge(START, "step0")


GRAPHS = {
    "input": steps(answer),
    "cleared prompt": steps(join_prompt, lambda _: {"prompt": ""}),
    "interrupt": steps(join_prompt, lambda _: {"prompt": interrupt("Go on?")}),
    "subgraph's prompt": steps(steps(join_prompt).compile(), state=MessagesState),
    "plain write": steps(lambda state: {"messages": plain(state["messages"]) + answer(state)["messages"]}),
}


class Chat:
    """A thread that starts with 200 short messages, and has a new saver for every call."""

    def __init__(self, name, new_saver, is_async=False):
        self.name, self.new_saver, self.is_async, self.messages = name, new_saver, is_async, []
        self.turn(200)
        self.turn()

    def invoke(self, given):
        saver = self.new_saver()
        graph = GRAPHS[self.name].compile(saver)
        state = asyncio.run(graph.ainvoke(given, thread())) if self.is_async else graph.invoke(given, thread())
        self.messages = state["messages"]
        return saver.wire.sent

    def turn(self, count=1):
        """Returns the bytes that it sent."""
        added = [HumanMessage(text(150, len(self.messages) + at)) for at in range(count)]
        sent = self.invoke({"messages": (plain(self.messages) if self.name == "input" else []) + added})
        if self.name == "interrupt":
            sent += self.invoke(Command(resume="yes"))
        assert GRAPHS[self.name].compile(self.new_saver()).get_state(thread()).values["messages"] == self.messages
        return sent


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_a_new_saver_copies_from_the_last_turns_by_products(new_saver, name, is_async):
    # The by-product alone is over 40 KB as base64.
    assert Chat(name, new_saver, is_async).turn() < 20_000


def test_a_by_product_that_was_deleted_is_sent_again_and_is_found_on_the_turn_after(new_saver):
    chat, cairn = Chat("input", new_saver), new_saver().cairn
    checkpoint, _ = cairn.sessions.latest("thread").metadata["byProducts"][0]["at"]
    cairn.checkpoints.delete(checkpoint)
    assert chat.turn() > 30_000
    assert chat.turn() < 10_000
