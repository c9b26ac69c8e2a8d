"""The graphs of bench/shapes.ts, in Python. Each has a channel `messages`, and takes every text from `say`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import _messages_delta_reducer, add_messages
from langgraph.types import Command, Send, interrupt

QUESTION = 400
ANSWER = 3600
FAN_OUT = 20
KEPT_MESSAGES = 20


class ScriptedModel(BaseChatModel):
    """Calls two tools for each question, and then answers."""

    say: Callable[[int], str]

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        calls = [{"id": f"call-{len(messages)}-{call}", "name": "search", "args": {"call": call}} for call in (0, 1)]
        is_question = isinstance(messages[-1], HumanMessage)
        message = AIMessage("", tool_calls=calls) if is_question else AIMessage(self.say(ANSWER // 3))
        return ChatResult(generations=[ChatGeneration(message=message)])


@dataclass
class Shapes:
    """A public method for each graph, named as in TypeScript. Each returns the graph without a checkpointer."""

    say: Callable[[int], str]
    delta: bool

    def plain(self):
        return self._one_node(self._answer())

    def whole_list(self):
        return self._one_node(lambda state: {"messages": [*state["messages"], AIMessage(self.say(ANSWER))]})

    def subgraph(self):
        return self._one_node(self.plain().compile())

    def send(self):
        graph = self._graph().add_node("node", self._answer())
        return graph.add_conditional_edges(START, lambda state: Send("node", state))

    def agent(self):
        def search(call: int) -> str:
            """Searches."""
            return self.say(ANSWER // 3)

        return create_agent(ScriptedModel(say=self.say), [search]).builder

    def supervisor(self):
        def route(state):
            return Command(goto=[END, "research", "write"][len(state["messages"]) % 3])

        graph = self._graph().add_node("supervisor", route).add_edge(START, "supervisor")
        for worker in ("research", "write"):
            graph.add_node(worker, self._leaf()).add_edge(worker, "supervisor")
        return graph

    def fan_out(self):
        graph = self._graph().add_node("node", self._answer(ANSWER // 4))
        return graph.add_conditional_edges(START, lambda state: [Send("node", state) for _ in range(FAN_OUT)])

    def large_channel(self):
        return self._one_node(self._one_node(self._answer(), manual=str).compile(), manual=str)

    def summarised(self):
        def node(state):
            old = state["messages"][: -KEPT_MESSAGES // 2] if len(state["messages"]) > KEPT_MESSAGES else []
            summary = [SystemMessage(self.say(QUESTION))] if old else []
            removals = [RemoveMessage(message.id) for message in old]
            return {"messages": [*removals, *summary, AIMessage(self.say(ANSWER))]}

        return self._one_node(node)

    def interrupt(self):
        def review(state):
            return {"messages": [HumanMessage(interrupt(state["messages"][-1].content))]}

        return self._one_node(self.plain().add_node("review", review).add_edge("node", "review").compile())

    def nested(self):
        graph = self._one_node(self._one_node(self._leaf()).compile())
        return graph.add_node("beside", self._leaf()).add_edge(START, "beside")

    def two_lists(self):
        def node(state):
            return {**self._answer(ANSWER // 2)(state), "notes": [*state.get("notes", []), self.say(ANSWER // 2)]}

        return self._one_node(self._one_node(node, notes=list).compile(), notes=list)

    def _graph(self, **channels):
        reducer = DeltaChannel(_messages_delta_reducer) if self.delta else add_messages
        return StateGraph(TypedDict("State", {"messages": Annotated[list, reducer], **channels}))

    def _one_node(self, node, **channels):
        return self._graph(**channels).add_node("node", node).add_edge(START, "node")

    def _answer(self, length=ANSWER):
        return lambda _: {"messages": [AIMessage(self.say(length))]}

    def _leaf(self):
        return self._one_node(self._answer(ANSWER // 2)).compile()
