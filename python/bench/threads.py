"""Runs a LangGraph thread with any of the savers, and measures its turns."""

import functools
import sqlite3
import time
from collections import Counter

import httpx
import psycopg
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from cairn_checkpoints.langgraph import CairnSaver
from shapes import QUESTION, Shapes

CONFIG = {"configurable": {"thread_id": "bench"}}
SAVER_CALLS = ("get_tuple", "get_delta_channel_history", "put", "put_writes")


class Thread:
    def __init__(self, text, *, store, url, shape, token=None, delta=False, fresh_savers=False):
        self._text, self._store, self._url, self._token = text, store, url, token
        self._shape, self._fresh_savers = shape.replace("-", "_"), fresh_savers
        self._shapes = Shapes(self._say, delta)
        self._said, self._events, self._state = [], [], None
        if store == "cairn":
            self._http = httpx.Client(event_hooks={"request": [self._count_request]})
        elif store == "sqlite":
            self._database = sqlite3.connect(url, check_same_thread=False)
        else:
            self._database = psycopg.connect(url, autocommit=True, prepare_threshold=0)
            self._schema = f"cairn_bench_{time.time_ns()}"
            self._database.execute(f"CREATE SCHEMA {self._schema}")
            self._database.execute(f"SET search_path TO {self._schema}")
        self._graph = self._compile()
        if store != "cairn":
            self._graph.checkpointer.setup()

    def run(self, turns):
        """Returns the new text, and the counts and times of each turn."""
        self._said, measured = [], []
        for _ in range(turns):
            self._events.clear()
            first = {"manual": self._say(200_000)} if self._shape == "large_channel" and not self._state else {}
            started = time.perf_counter()
            self._invoke({**first, "messages": [HumanMessage(self._say(QUESTION))]})
            if self._shape == "interrupt":
                self._invoke(Command(resume=self._say(QUESTION)))
            totals = Counter(ms=1000 * (time.perf_counter() - started))
            for name, amount in self._events:
                totals[name] += amount
            measured.append(totals)
        return {"said": "".join(self._said), "turns": measured}

    def size(self):
        """The bytes that a peer's database holds."""
        if self._store == "sqlite":
            query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
            return self._database.execute(query + "pragma_page_size").fetchone()[0]
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname = %s"
        return int(self._database.execute(query, [self._schema]).fetchone()[0])

    def finish(self):
        """A new saver must read the messages that the last turn returned."""
        found = self._compile().get_state(CONFIG).values["messages"]
        if self._store == "postgres":
            self._database.execute(f"DROP SCHEMA {self._schema} CASCADE")
        if [message.content for message in found] != [message.content for message in self._state["messages"]]:
            raise AssertionError("The conversation came back changed")

    def _invoke(self, given):
        self._state = (self._compile() if self._fresh_savers else self._graph).invoke(given, CONFIG)

    def _say(self, length):
        said = self._text.take(length)
        self._said.append(said)
        return said

    def _count_request(self, request):
        self._events += [("requests", 1), ("sent", len(request.content))]

    def _compile(self):
        serde = JsonPlusSerializer()
        for name in ("dumps_typed", "loads_typed"):
            self._time_calls(serde, name, "serialiserMs")
        if self._store == "cairn":
            saver = CairnSaver(url=self._url, token=self._token, http_client=self._http, serde=serde)
        else:
            saver = (SqliteSaver if self._store == "sqlite" else PostgresSaver)(self._database, serde=serde)
        for name in SAVER_CALLS:
            self._time_calls(saver, name, "saverMs")
        return getattr(self._shapes, self._shape)().compile(checkpointer=saver)

    def _time_calls(self, target, name, measure):
        method = getattr(target, name)

        @functools.wraps(method)
        def timed(*args, **kwargs):
            started = time.thread_time()
            try:
                return method(*args, **kwargs)
            finally:
                self._events.append((measure, 1000 * (time.thread_time() - started)))
                self._events.append((name, len(args[1]) if name == "put_writes" else 1))

        setattr(target, name, timed)
