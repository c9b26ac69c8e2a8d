import asyncio
import json
import os
import subprocess
import sys
import uuid
from itertools import pairwise
from pathlib import Path

import claude_agent_sdk as sdk
import pytest
from claude_agent_sdk.testing import run_session_store_conformance

from cairn_checkpoints import ConflictError, NetworkError, UnauthorizedError, UnsavableValueError
from cairn_checkpoints.claude import CairnSessionStore
from support import ROOT, lose_answer, text

KEY = {"project_key": "project", "session_id": "session"}
ID = "0b0e7c1e-5d0a-4c55-9d53-6f1f1f6c2a10"


@pytest.fixture
def new_store(opened):
    return lambda **options: opened(CairnSessionStore, **options)


def entries(count, start=0):
    ids = [str(uuid.UUID(int=index)) if index else None for index in range(start, start + count + 1)]
    return [
        {"type": "user", "uuid": id, "parentUuid": parent, "message": {"role": "user", "content": text(1000, id)}}
        for parent, id in pairwise(ids)
    ]


async def test_conformance(new_store, server):
    await run_session_store_conformance(lambda: new_store(token=server.new_token()))


async def test_conformance_with_a_token_that_is_limited_to_a_session(new_store):
    async def make():
        limited = await new_store().cairn.tokens.create(scopes=["read", "write", "delete"], session=str(uuid.uuid4()))
        return new_store(token=limited.token)

    await run_session_store_conformance(make)


async def test_an_append_is_one_request_and_catching_up_reads_only_what_is_new(new_store):
    store = new_store()
    await store.append(KEY, entries(100))
    store.wire.traffic.clear()
    await store.append(KEY, entries(1, 100))
    assert len(store.wire.traffic) == 1 and store.wire.sent < 2500
    await new_store().append(KEY, entries(2, 100))
    await store.append(KEY, entries(2, 101))
    assert sum(exchange.received for exchange in store.wire.traffic) < 10_000
    assert await new_store().load(KEY) == entries(103)


async def test_processes_that_append_the_same_entries_at_once_store_each_once(new_store):
    await asyncio.gather(*(new_store().append(KEY, entries(count) * 2) for count in (1, 2, 3, 3)))
    assert await new_store().load(KEY) == entries(3)


async def test_a_batch_that_is_repeated_after_a_lost_answer_is_stored_once(new_store):
    store, title = new_store(retries=0), [{"type": "custom-title", "customTitle": "no uuid"}]
    await store.append(KEY, entries(1))
    store.wire.faults.append(lose_answer)
    with pytest.raises(NetworkError):
        await store.append(KEY, title)
    await store.append(KEY, title)
    await store.append(KEY, title)
    assert await new_store().load(KEY) == entries(1) + title + title


async def test_odd_keys_and_texts_come_back_and_other_values_are_refused(new_store):
    store, key = new_store(), {"project_key": "a/b%\n", "session_id": "新/\ud83d"}
    odd = [{"type": "user", "message": {"content": "\ud83d \u2028 \0\r\n"}}]
    await store.append({**key, "subpath": "sub/%2F"}, odd)
    assert await store.list_sessions(key["project_key"]) == []
    await store.append(key, odd)
    assert await store.session_of(key) == "claude/a%2Fb%25%0A/新%2F%uD83D"
    assert [found["session_id"] for found in await store.list_session_summaries("a/b%\n")] == [key["session_id"]]
    assert (await store.list_subkeys(key), await new_store().load(key)) == (["sub/%2F"], odd)
    with pytest.raises(UnsavableValueError, match=r"entries\[0\].at"):
        await store.append(key, [{"type": "user", "at": b""}])
    with pytest.raises(UnauthorizedError):
        await new_store(token="wrong").load(key)


async def test_a_transcript_under_another_session_is_not_taken_for_deleted(new_store):
    await new_store(session="job").append(KEY, entries(1))
    with pytest.raises(ConflictError, match="job/claude/project/session"):
        await new_store().delete(KEY)


async def test_the_sdk_reads_renames_forks_and_deletes_from_any_folder(new_store, tmp_path):
    store, folder = new_store(), str(tmp_path)
    await store.append({"project_key": sdk.project_key_for_directory(folder), "session_id": ID}, entries(2))
    await sdk.rename_session_via_store(new_store(), ID, "Renamed", directory="/elsewhere")
    assert [found.summary for found in await sdk.list_sessions_from_store(store, folder)] == ["Renamed"]
    fork = await sdk.fork_session_via_store(store, ID, directory=folder)
    assert len(await sdk.get_session_messages_from_store(new_store(), fork.session_id, folder)) == 2
    assert await store.load({"project_key": "tenant", "session_id": ID}) is None
    await sdk.delete_session_via_store(new_store(), ID, directory="/elsewhere")
    assert [found.session_id for found in await sdk.list_sessions_from_store(store, folder)] == [fork.session_id]


async def test_typescript_and_python_extend_one_transcript_and_both_see_its_latest_title(new_store, server, token):
    program = """
        import { CairnSessionStore } from "./dist/sdk/claude.js";
        const store = new CairnSessionStore();
        const [{ data }] = await store.listSessionSummaries("project");
        await store.append({ projectKey: "project", sessionId: "session" }, [JSON.parse(process.argv[1])]);
        console.log(JSON.stringify(data));
    """
    store, environment = new_store(), {"PATH": os.environ["PATH"], "CAIRN_URL": server.url, "CAIRN_TOKEN": token}
    for turn in "12":
        await store.append(KEY, [{"type": "custom-title", "customTitle": f"Python {turn}"}])
        entry = json.dumps({"type": "custom-title", "customTitle": f"TypeScript {turn}"})
        seen = subprocess.check_output(["node", "--input-type=module", "-e", program, entry], cwd=ROOT, env=environment)
        assert f"Python {turn}" in json.loads(seen).values()
        assert (await store.list_session_summaries("project"))[0]["data"]["custom_title"] == f"TypeScript {turn}"
    assert len(await store.load(KEY)) == 4


def test_query_resumes_by_id_in_a_new_folder_and_home(tmp_path):
    """The agent gets a network that has only loopback, and whatever it leaves running ends with it."""
    private = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    program = ["sh", "-c", 'ip link set lo up && "$@"', "sh", sys.executable, Path(__file__).with_name("query.py")]
    environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "HOME": tmp_path, "PYTHONPATH": ROOT / "python" / "tests"}
    last_request = subprocess.check_output(private + program, cwd=tmp_path, env=environment, text=True, timeout=150)
    assert all(said in last_request for said in ("First question", "Scripted answer", "Second question"))
