import asyncio
import json

import pytest
from agents import (
    Agent,
    OpenAIResponsesCompactionSession,
    Runner,
    RunState,
    Session,
    function_tool,
    set_tracing_disabled,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from openai import AsyncOpenAI

from cairn_checkpoints import BadRequestError, ForbiddenError, NotFoundError, UnauthorizedError, UnsavableValueError
from cairn_checkpoints.openai_agents import CairnSession
from support import listen, lose_answer, messages

set_tracing_disabled(True)


@pytest.fixture
def new_session(opened):
    return lambda **options: opened(CairnSession, "chat", **options)


async def test_items_are_added_limited_popped_and_seen_by_others(new_session):
    session, other, items = new_session(), new_session(session_settings={"limit": 1}), messages(3)
    assert isinstance(session, Session)
    assert (await session.get_items(), await session.pop_item(), await other.pop_item()) == ([], None, None)
    await session.add_items(items)
    assert [await session.get_items(limit) for limit in (None, 9, 2, 0)] == [items, items, items[1:], []]
    assert await other.pop_item() == items[2]
    assert await other.get_items() == [items[1]]
    assert await session.pop_item() == items[1]


async def test_an_addition_is_one_request_with_only_its_items_and_a_lost_answer_adds_nothing_twice(new_session):
    session = new_session()
    await session.add_items(messages(100))
    session.wire.traffic.clear()
    await session.add_items(messages(1, 100))
    assert len(session.wire.traffic) == 1 and session.wire.sent < 2000
    session.wire.faults.append(lose_answer)
    await session.add_items(messages(1, 101))
    assert await new_session().get_items() == messages(102)


async def test_writers_at_once_lose_nothing(new_session):
    sessions = [new_session() for _ in range(3)]
    await asyncio.gather(*(sessions[index % 3].add_items([item]) for index, item in enumerate(messages(9))))
    assert sorted(await new_session().get_items(), key=str) == sorted(messages(9), key=str)


async def test_values_come_back_equal_or_are_refused_by_name(new_session):
    session = new_session()
    items = [{"image": b"\0\xff"}, {"$bytes": "text"}, {"content": "\ud83d \u2028 \0 新\n"}]
    await session.add_items(items)
    with pytest.raises(UnsavableValueError, match=r"items\[1\].run"):
        await session.add_items([{}, {"run": print}])
    assert await new_session().get_items() == items
    as_typescript_writes = '{"image":{"$bytes":"AP8="}}\n{"$$bytes":"text"}'
    await session.cairn.session("chat").save({"history": as_typescript_writes})
    assert await session.get_items() == items[:2]


async def test_a_run_that_waits_for_approval_resumes_elsewhere(new_session):
    @function_tool(needs_approval=True)
    def refund(order: int) -> str:
        return f"Refunded {order}"

    def agent(*steps):
        return Agent("support", model=ScriptedModel(steps), tools=[refund])

    first = new_session()
    result = await Runner.run(agent([function_call("refund", {"order": 7}, call_id="c")]), "Refund 7", session=first)
    await first.save_run_state(result.to_state())
    assert (await first.cairn.sessions.get("chat")).status == "waiting"

    second, resumed = new_session(), agent([assistant_message("Done")])
    state = await RunState.from_string(resumed, await second.load_run_state())
    state.approve(*state.get_interruptions())
    assert (await Runner.run(resumed, state, session=second)).final_output == "Done"
    await second.save_run_state(None)
    kinds = [item.get("output") or item.get("role") or item["type"] for item in await first.get_items()]
    assert kinds == ["user", "function_call", "Refunded 7", "assistant"]
    assert (await first.load_run_state(), (await first.cairn.sessions.get("chat")).status) == (None, "running")


async def test_a_run_state_is_sent_as_its_change_from_the_last(new_session):
    session, later = new_session(), new_session()
    await session.save_run_state(json.dumps(messages(100)))
    await session.save_run_state(None)
    await later.save_run_state(json.dumps(messages(101)))
    assert later.wire.sent < 3000


async def test_the_runner_compacts_in_one_save_and_erases_nothing(new_session):
    summary = {"type": "compaction", "id": "cmp", "encrypted_content": "summary"}
    answer = json.dumps({"id": "r", "object": "response.compaction", "created_at": 0, "output": [summary]}).encode()
    session = new_session()
    with listen(lambda _: (200, {"content-type": "application/json"}, answer)) as url:
        compacting = OpenAIResponsesCompactionSession(
            "chat",
            session,
            client=AsyncOpenAI(base_url=url, api_key="dummy"),
            compaction_mode="input",
            should_trigger_compaction=lambda _: True,
        )
        await Runner.run(Agent("a", model=ScriptedModel([[assistant_message("Hi")]])), "Hello", session=compacting)
    assert [item["type"] for item in await new_session().get_items()] == ["compaction"]
    assert "DELETE" not in {exchange.method for exchange in session.wire.traffic}


async def test_clearing_erases_pinned_checkpoints_and_keeps_what_is_not_the_conversation(new_session):
    session = new_session()
    cairn = session.cairn
    await session.add_items(messages(1))
    await cairn.checkpoints.update((await cairn.sessions.latest("chat")).id, pinned=True)
    await session.clear_session()
    with pytest.raises(NotFoundError):
        await cairn.sessions.get("chat")

    await session.add_items(messages(1))
    await cairn.session("chat").save({"notes": "keep"})
    with pytest.raises(ForbiddenError):
        await new_session(token=(await cairn.tokens.create(scopes=["read", "write"])).token).clear_session()
    assert await session.get_items() == messages(1)
    await session.clear_session()
    assert [list(checkpoint.parts) async for checkpoint in cairn.checkpoints.list(session="chat")] == [["notes"]]
    await session.add_items(messages(1, 5))
    assert await new_session().get_items() == messages(1, 5)


async def test_a_wrong_token_or_id_never_passes_for_an_empty_conversation(new_session, opened):
    with pytest.raises(UnauthorizedError):
        await new_session(token="wrong").get_items()
    with pytest.raises(BadRequestError, match="session_id"):
        opened(CairnSession, None)
