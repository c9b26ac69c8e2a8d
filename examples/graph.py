"""A LangGraph graph that stops for a person's approval. Run it once to get the question, and again with the answer.

CAIRN_TOKEN=... python examples/graph.py
CAIRN_TOKEN=... python examples/graph.py yes
"""

import sys

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from cairn_checkpoints.langgraph import CairnSaver


def draft(state):
    """Stands in for a model."""
    return {"messages": [("assistant", "I will refund order 7.")]}


def review(state):
    answer = interrupt(f"{state['messages'][-1].content} May I?")
    return {"messages": [("assistant", "Refunded." if answer == "yes" else "Not refunded.")]}


saver = CairnSaver()
graph = StateGraph(MessagesState).add_sequence([draft, review]).add_edge(START, "draft").compile(checkpointer=saver)
config = {"configurable": {"thread_id": "refund-example"}}

if len(sys.argv) == 1:
    result = graph.invoke({"messages": [("user", "Order 7 came broken.")]}, config)
    print(result["__interrupt__"][0].value)
    print("waiting:", *(session.id for session in saver.cairn.sessions.list(status="waiting")))
else:
    print(graph.invoke(Command(resume=sys.argv[1]), config)["messages"][-1].content)
