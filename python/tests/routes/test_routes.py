import io
from datetime import datetime, timedelta

import pytest

from cairn_checkpoints import HeadMovedError, NotFoundError, UnauthorizedError
from cairn_checkpoints._transport.blocking import Blocking
from support import ADMIN_TOKEN, lose_answer, messages, noise, passes, replace_body


def test_every_async_method_has_its_sync_form():
    def methods(kind):
        return {name for name in dir(kind) if not name.startswith("_")} - {"close", "copy_with"}

    pairs = [(kind, kind.__orig_bases__[0].__args__[0]) for kind in Blocking.__subclasses__()]
    assert len(pairs) >= 10
    for sync, core in pairs:
        assert methods(sync) == methods(core)


def test_lists_fetch_their_pages_as_they_are_read(cairn):
    session = cairn.session("run")
    ids = [session.save({"n": n}, tags=["even"] if n % 2 == 0 else [], metadata={"n": n}).id for n in range(5)]
    checkpoints = cairn.checkpoints
    assert [found.id for found in checkpoints.list(session="run", limit=2, order="asc")] == ids
    assert [found.id for found in checkpoints.list(tag="even", since=datetime.now() - timedelta(hours=1))] == ids[::-2]
    assert checkpoints.list(metadata={"n": 3}).first().id == ids[3]
    assert checkpoints.list(pinned=True).first() is None
    assert checkpoints.list(limit=4).page(checkpoints.list(limit=4).page().next_cursor).items[0].id == ids[0]
    assert [found.id for found in checkpoints.ancestors(ids[2])] == [ids[1], ids[0]]
    assert [found.id for found in checkpoints.children(ids[2])] == [ids[3]]


def test_a_fork_takes_patches_and_values_and_a_diff_shows_them(cairn):
    volume = {"name": "repo", "driver": "git", "mount_path": "/w", "snapshot": {"commit_id": "abc"}}
    saved = cairn.session("run").save({"plan": {"city": "Paris"}, "notes": "a\n", "old": 1}, volumes=[volume])
    fork = cairn.checkpoints.fork(
        saved.id,
        session="what-if",
        patch={"plan": {"city": "Rome"}},
        parts={"notes": "b\n", "old": None},
        volumes=saved.volumes,
    )
    assert fork.volumes[0].snapshot.commit_id == "abc"
    assert cairn.session("what-if").load().parts == {"plan": {"city": "Rome"}, "notes": "b\n"}
    assert cairn.sessions.get("what-if").forked_from.checkpoint == saved.id
    parts = {part.name: part for part in cairn.checkpoints.diff(saved.id, fork.id).parts}
    assert [(change.path, change.after) for change in parts["plan"].changes] == [(["city"], '"Rome"')]
    assert ("+b" in parts["notes"].patch, parts["old"].change) == (True, "removed")


def test_checkpoints_and_sessions_are_changed_and_deleted_with_dry_runs(cairn):
    session = cairn.session("run")
    first, second = session.save({"n": 1}), session.save({"n": 2})
    assert cairn.checkpoints.update(first.id, name="good", tags={"a"}).name == "good"
    assert cairn.sessions.preview("run", retention={"max_count": 1}).checkpoints == 1
    assert cairn.sessions.put("run", agent="me", retention={"max_count": 5}).retention.max_count == 5
    assert cairn.sessions.put("run", agent=None).agent is None
    with pytest.raises(HeadMovedError):
        cairn.checkpoints.delete(second.id, expected_head=None)
    assert cairn.checkpoints.delete(second.id, dry_run=True).head == first.id
    assert cairn.sessions.delete("run", dry_run=True).checkpoints == 2
    cairn.sessions.attach("run", {"key": "k", "attachments": {"a": {"text": "hi"}}})
    keyed = session.save(key="k")
    assert cairn.sessions.attachments("run", key="k").attachments["a"].size == 2
    assert cairn.checkpoints.read_attachment(keyed.id, "a") == b"hi"
    assert [report.problems for report in cairn.verify(deep=True)] == [[]]
    cairn.sessions.delete("run")
    with pytest.raises(NotFoundError):
        cairn.checkpoints.get(first.id)


def test_what_expires_soon_is_listed(cairn):
    saved = cairn.session("run").save({"n": 1}, ttl_seconds=3600)
    assert [(soon.checkpoint, soon.at, soon.cause) for soon in cairn.expiring()] == [
        (saved.id, saved.expires_at, "ttl")
    ]
    assert cairn.usage().expiring_soon == list(cairn.expiring())


def test_an_archive_moves_a_session_to_another_owner_though_its_download_breaks(cairn, connect, server):
    parts = {"history": messages(3), "data": noise(50_000)}
    saved = cairn.session("run").save(parts)
    other = connect(token=server.new_token())
    assert other.import_archive(b"".join(cairn.checkpoints.export(saved.id)), session="one").checkpoints == 1
    cairn.wire.faults = [lose_answer, passes, replace_body(lambda body: body[:100])]
    archive = io.BytesIO(b"".join(cairn.sessions.export("run")))
    assert [other.import_archive(archive).status for _ in range(2)] == ["imported", "duplicate"]
    assert other.session("run").load().parts == parts


def test_shares_and_tokens_work_until_they_are_revoked(cairn, connect):
    saved = cairn.session("run").save({"notes": "hi"}, name="result")
    share, token = cairn.shares.create(saved.id, ttl_seconds=60), cairn.tokens.create(scopes={"read"})
    guest, reader = connect(token=share.secret), connect(token=token.token)
    assert guest.shared.get().name == "result"
    assert guest.shared.read_part("notes") == b"".join(guest.shared.stream_part("notes")) == b"hi"
    assert reader.me().token.scopes == ["read"]
    assert [found.id for found in cairn.shares.list(checkpoint=saved.id)] == [share.id]
    cairn.shares.revoke(share.id)
    cairn.tokens.revoke(token.id)
    for call in (guest.shared.get, reader.me):
        with pytest.raises(UnauthorizedError):
            call()


def test_the_admin_token_manages_owners(cairn, connect):
    admin, owner = connect(token=ADMIN_TOKEN).admin, cairn.me().owner
    cairn.session("run").save({"n": 1})
    assert admin.owners.update(owner.id, quota={"checkpoints": 5}).quota.checkpoints == 5
    assert admin.owners.preview(owner.id, retention={"max_age_seconds": 3600}).checkpoints == 0
    assert admin.owners.get(owner.id).name == admin.owners.list().first().name == owner.name
    assert connect(token=admin.owners.create_token(owner.id).token).usage().checkpoints == 1
    assert admin.owners.delete(owner.id, dry_run=True).sessions == 1
    admin.owners.move(owner.id, 1)
    assert admin.owners.list(database=1).first().database == 1
    assert admin.sweep(dry_run=True, database=1)["dryRun"]
    assert "bucket" in admin.status()
    assert cairn.health()
