import json
import os
import subprocess
from dataclasses import dataclass
from datetime import datetime, timezone

import pytest

from cairn_checkpoints import (
    BadRequestError,
    Cairn,
    ConflictError,
    DataCorruptError,
    HeadMovedError,
    NetworkError,
    NotFoundError,
    PinnedError,
    UnsavableValueError,
)
from support import ROOT, lose_answer, messages, noise, replace_body, text


def test_parts_come_back_as_they_were_saved_and_are_kept_or_dropped(connect):
    session = connect().session("run/42 é?")
    parts = {"state": {"n": (1, 2)}, "notes": "héllo", "image": b"\0\xff", "zero": 0, "empty": []}
    first = session.save(parts, step=1, tags=("a", "b"), metadata={"snake_case": 1})
    assert (first.step, first.tags, first.metadata) == (1, ["a", "b"], {"snake_case": 1})
    assert abs(first.created_at - datetime.now(timezone.utc)).total_seconds() < 600
    session.save({"notes": None, "zero": 1})

    other = connect().session("run/42 é?")
    assert other.load().parts == {"state": {"n": (1, 2)}, "image": b"\0\xff", "zero": 1, "empty": []}
    assert other.read(first.id).parts == parts
    assert other.load(parts=["zero"]).parts == {"zero": 1}
    assert other.load(parts=[]).parts == {}


def test_a_save_and_a_load_carry_only_the_change(connect):
    writer, reader = connect(), connect()
    history, session = messages(200), writer.session("run")
    session.save({"history": history, "state": {"step": 0}})
    reader.session("run").load()
    writer.wire.traffic.clear()
    for step in range(3):
        history[step]["role"] = "edited"
        history += messages(1, 1000 + step)
        session.save({"history": history, "state": {"step": step}})
    assert len(writer.wire.traffic) == 3
    assert writer.wire.sent < 3 * 2500
    assert reader.session("run").load().parts["history"] == history
    assert reader.wire.traffic[-1].received < 9000


def test_text_that_another_part_has_is_not_sent_again(cairn, connect):
    session, report = cairn.session("run"), text(20_000)
    session.save({"draft": report, "outline": {"copy": report}})
    session.save({"final": {"body": report}})
    assert cairn.wire.sent < 22_000
    assert connect().session("run").load().parts["final"] == {"body": report}


@pytest.mark.parametrize("name", ["history", "copy"])
def test_a_part_whose_base_is_gone_is_sent_whole(cairn, connect, name):
    session = cairn.session("run", expected_head=False)
    cairn.checkpoints.delete(session.save({"history": messages(5)}).id)
    session.save({name: messages(6)})
    assert [exchange.status for exchange in cairn.wire.traffic[-2:]] == [409, 201]
    assert connect().session("run").load().parts == {name: messages(6)}


def test_a_part_that_the_cache_has_no_room_for_still_saves(connect):
    cairn = connect(cache_bytes=0)
    session = cairn.session("run")
    session.save({"history": messages(5)})
    session.save({"history": messages(6)})
    assert len(cairn.wire.traffic[-1].body) > 6000
    assert session.load().parts == {"history": messages(6)}


def test_a_replaced_worker_can_neither_save_nor_clear_until_it_loads(connect):
    old, new = connect().session("run"), connect().session("run")
    old.save({"n": 1})
    new.load()
    head = new.save({"n": 2})
    for call in (lambda: old.save({"n": 3}), lambda: old.append("log", [1]), old.clear):
        with pytest.raises(HeadMovedError) as refused:
            call()
        assert refused.value.details["head"] == head.id
    old.load()
    assert old.save({"n": 3}).parent == head.id
    assert new.save({"n": 4}, expected_head=False).sequence == 4


def test_a_retry_makes_no_second_checkpoint_and_a_lost_answer_locks_nobody_out(connect):
    cairn = connect(retries=1)
    session = cairn.session("run")
    cairn.wire.faults = [lose_answer]
    assert session.save({"n": 1}).sequence == 1
    cairn.wire.faults = [lose_answer, lose_answer]
    with pytest.raises(NetworkError):
        session.save({"n": 2})
    assert session.save({"n": 3}).sequence == 3


def test_a_key_of_the_callers_gives_the_earlier_checkpoint_in_any_process(connect):
    session = connect().session("run")
    session.save({"history": messages(2)})
    saved = session.save({"history": messages(3)}, step=1, idempotency_key="step 1")
    assert connect().session("run").save({"history": messages(3)}, step=1, idempotency_key="step 1").id == saved.id
    with pytest.raises(ConflictError) as refused:
        connect().session("run").save({"history": messages(4)}, step=1, idempotency_key="step 1")
    assert refused.value.code == "IDEMPOTENCY_MISMATCH"


def test_a_head_that_fails_a_guard_is_kept_and_the_next_save_starts_a_root(connect):
    reasons = []
    session = connect().session("run")
    assert session.load(trace_id="one", state_version=1.0, on_fresh=reasons.append) is None
    old = session.save({"old": 1})
    assert (old.trace_id, old.state_version) == ("one", 1)
    assert session.load(trace_id="one", state_version=1, max_age_seconds=float("inf")).parts == {"old": 1}
    assert session.load(state_version=2, on_fresh=reasons.append) is None
    assert session.load(trace_id="two", on_fresh=reasons.append) is None
    assert [why.reason for why in reasons] == ["no_session", "version_mismatch", "trace_mismatch"]
    fresh = session.save({"new": 1})
    assert (fresh.parent, fresh.trace_id, list(fresh.parts)) == (None, "two", ["new"])
    assert session.read(old.id).parts == {"old": 1}


def test_the_next_save_stores_what_was_migrated(connect):
    connect().session("run").save({"history": [1]}, state_version="v1.9")
    session = connect().session("run")
    loaded = session.load(state_version="v1.10", migrate=lambda parts, old: {"state": [old, *parts["history"]]})
    assert loaded.parts == {"state": ["v1.9", 1]}
    session.save({"more": 1})
    assert connect().session("run").load(state_version="v1.10").parts == {"state": ["v1.9", 1], "more": 1}
    assert connect().session("run").load(state_version="v1.9", migrate=pytest.fail) is None


@dataclass
class Turn:
    text: str


def test_load_builds_the_types_that_it_is_given(cairn):
    session = cairn.session("run")
    session.save({"history": [Turn("hi")]})
    assert session.load(types={"history": list[Turn]}).parts == {"history": [Turn("hi")]}
    with pytest.raises(BadRequestError, match="'history' does not fit"):
        session.load(types={"history": Turn})


def test_append_adds_to_a_list_without_reading_it(connect):
    connect().session("run").save({"history": messages(50), "note": "text"})
    cairn = connect()
    session = cairn.session("run")
    session.append("history", messages(1, 50), name="first")
    cairn.wire.traffic.clear()
    session.append("history", messages(2, 51))
    assert [len(exchange.body) < 2600 for exchange in cairn.wire.traffic] == [True]
    for items in ([], [1], [], [2]):
        session.append("log", items)
    assert connect().session("run").load().parts == {"history": messages(53), "note": "text", "log": [1, 2]}
    for name, items in (("note", [1]), ("log", [{1}]), ("log", "ab")):
        with pytest.raises(BadRequestError, match="Cannot append"):
            session.append(name, items)


def test_restore_moves_the_head_only_within_the_session(cairn):
    session = cairn.session("run")
    first = session.save({"n": 1})
    session.save({"n": 2})
    assert session.restore(first.id).parts == {"n": 1}
    assert session.save({"n": 3}).parent == first.id
    with pytest.raises(NotFoundError):
        cairn.session("other").restore(first.id)


def test_clear_spares_pins_and_other_namespaces_unless_it_is_forced(cairn):
    main, side = cairn.session("run"), cairn.session("run", namespace="side")
    main.save({"n": 1}, pinned=True)
    side.save({"n": 2})
    with pytest.raises(PinnedError):
        main.clear()
    with pytest.raises(ConflictError, match="namespace"):
        side.clear()
    side.clear(force=True)
    main.clear()
    assert list(cairn.sessions.list()) == []


def test_a_limited_token_names_the_session_and_makes_sub_sessions(cairn, connect, monkeypatch):
    limited = connect(token=cairn.tokens.create(scopes=["read", "write"], session="run").token)
    assert limited.session().save({"n": 1}).session == "run"
    child = limited.session("run/child", parent_session="run")
    assert child.load() is None
    child.save({"n": 2})
    monkeypatch.setenv("CAIRN_SESSION", "run/child")
    assert cairn.session().load().parts == {"n": 2}


def test_mistakes_are_refused_before_anything_is_sent(cairn):
    session = cairn.session("run")
    for error, call in [
        (BadRequestError, lambda: cairn.session(None)),
        (BadRequestError, lambda: cairn.session("")),
        (TypeError, lambda: cairn.session(42)),
        (BadRequestError, lambda: session.save([1])),
        (TypeError, lambda: session.save({}, session="other")),
        (TypeError, lambda: session.load(traceId="one")),
        (TypeError, lambda: session.load(parts="history")),
        (UnsavableValueError, lambda: session.save({"a": 1}, metadata={"at": datetime.now()})),
        (UnsavableValueError, lambda: session.save({"a": 1, "b": {"run": len}})),
    ]:
        with pytest.raises(error):
            call()
    assert cairn.wire.traffic == []


def test_bytes_that_changed_on_the_way_are_never_loaded(connect):
    connect().session("run").save({"data": noise(5 << 20)})
    cairn = connect()
    cairn.wire.faults = [lambda send: send(), replace_body(lambda body: b"x" + body[1:])]
    with pytest.raises(DataCorruptError):
        cairn.session("run").load()


def test_each_sdk_goes_on_from_what_the_other_saved(server, token):
    session = Cairn(url=server.url, token=token).session("run")
    session.save({"history": messages(3), "state": {"seen": {1}, "pair": (1, 2)}})
    program = f"""
        import {{ Cairn }} from {json.dumps((ROOT / "dist/sdk/index.js").as_uri())};
        const session = new Cairn().session("run");
        const {{ history, state }} = (await session.load()).parts;
        history.push(state.pair);
        await session.save({{ history, state: {{ seen: state.seen.add(2), id: 2n ** 70n }} }});
    """
    environment = {"PATH": os.environ["PATH"], "CAIRN_URL": server.url, "CAIRN_TOKEN": token}
    subprocess.run(["node", "--input-type=module", "-e", program], env=environment, check=True)
    assert session.load().parts == {"history": [*messages(3), [1, 2]], "state": {"seen": {1, 2}, "id": 2**70}}
