from __future__ import annotations

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._base.options import UNSET, Unset, api_fields, check_names, without_none, without_unset
from .._transport.blocking import Blocking, blocking, blocking_iterator
from .._transport.download import ReadOptions, download, download_bytes
from .._transport.http import IdempotencyKey, Json, Routes
from .._transport.pages import AsyncPages, blocking_pages
from .._transport.streams import OnProgress
from .._transport.url import path
from .._values.parts import encode_value
from ..models import Checkpoint, CheckpointDeletion, Chunk, Diff, Moment
from .archives import export_archive
from .options import CheckpointChanges, CheckpointFields, CheckpointFilters, IncludeOptions, RelativesOptions
from .uploads import AsyncUploads, Carrier

if TYPE_CHECKING:
    from typing_extensions import Unpack

_NAME_FILTERS = ("session", "namespace", "key", "id_prefix", "agent", "name", "message_id", "tag", "metadata")


def head_parameter(expected_head: str | Unset | None) -> str | None:
    """`expected_head` as a query takes it."""
    return None if expected_head is UNSET else expected_head or "null"


class AsyncCheckpoints(Routes):
    async def save(self, request: Json, *, idempotency_key: IdempotencyKey = None) -> Checkpoint:
        """Sends the API's own JSON as it is. A session handle encodes values and works out deltas."""
        return await self._http.request(
            Checkpoint, "POST", "/v1/checkpoints", json=request, idempotency_key=idempotency_key
        )

    async def get(self, id: str, **options: Unpack[IncludeOptions]) -> Checkpoint:
        query = api_fields("checkpoints.get()", options, IncludeOptions)
        return await self._http.request(Checkpoint, "GET", path("/v1/checkpoints/{}", id), query=query)

    def list(self, **filters: Unpack[CheckpointFilters]) -> AsyncPages[Checkpoint]:
        """Checkpoints in commit order, newest first: `cairn.checkpoints.list(session="run-42", tag="good")`."""
        check_names("checkpoints.list()", filters, *_NAME_FILTERS)
        query = api_fields("checkpoints.list()", filters, CheckpointFilters)
        return self._http.pages(Checkpoint, "/v1/checkpoints", query)

    def ancestors(self, id: str, **options: Unpack[RelativesOptions]) -> AsyncPages[Checkpoint]:
        """Nearest first, without the checkpoint itself."""
        query = api_fields("checkpoints.ancestors()", options, RelativesOptions)
        return self._http.pages(Checkpoint, path("/v1/checkpoints/{}/ancestors", id), query)

    def children(self, id: str, **options: Unpack[RelativesOptions]) -> AsyncPages[Checkpoint]:
        query = api_fields("checkpoints.children()", options, RelativesOptions)
        return self._http.pages(Checkpoint, path("/v1/checkpoints/{}/children", id), query)

    async def moment(self, id: str) -> Moment:
        """The checkpoints that a fork, a restore, a share or an export of this one takes together."""
        return await self._http.request(Moment, "GET", path("/v1/checkpoints/{}/moment", id))

    async def lease(self, id: str, *, holder: str, seconds: int, version: int | None = None) -> Json:
        """Takes or extends the lease of a head, or with 0 seconds ends it.

        It raises `HeadMovedError` if another holder has the lease, or has had it since `version` was read.
        """
        json = without_none(holder=holder, seconds=seconds, version=version)
        return await self._http.request(Json, "PUT", path("/v1/checkpoints/{}/lease", id), json=json)

    async def update(
        self,
        id: str,
        *,
        force: bool = False,
        dry_run: bool = False,
        idempotency_key: str | None = None,
        **changes: Unpack[CheckpointChanges],
    ) -> Checkpoint:
        """Unpinning a checkpoint that only its pin has kept deletes it, so that takes `force`."""
        return await self._http.request(
            Checkpoint,
            "PATCH",
            path("/v1/checkpoints/{}", id),
            query={"force": force, "dryRun": dry_run},
            json=api_fields("checkpoints.update()", changes, CheckpointChanges),
            idempotency_key=idempotency_key,
        )

    async def delete(
        self,
        id: str,
        *,
        expected_head: str | Unset | None = UNSET,
        force: bool = False,
        dry_run: bool = False,
        idempotency_key: str | None = None,
    ) -> CheckpointDeletion:
        """A pin refuses it with `PinnedError`, unless it has `force`."""
        query = {"force": force, "dryRun": dry_run, "expectedHead": head_parameter(expected_head)}
        return await self._http.request(
            CheckpointDeletion, "DELETE", path("/v1/checkpoints/{}", id), query=query, idempotency_key=idempotency_key
        )

    async def restore(
        self, id: str, *, expected_head: str | Unset | None = UNSET, idempotency_key: str | None = None
    ) -> Checkpoint:
        """Moves the head to this checkpoint, or to a copy if it is a main that its session has left. Returns that."""
        json = without_unset(expectedHead=expected_head)
        return await self._http.request(
            Checkpoint, "POST", path("/v1/checkpoints/{}/restore", id), json=json, idempotency_key=idempotency_key
        )

    async def fork(
        self,
        id: str,
        *,
        session: str,
        parent_session: str | Unset = UNSET,
        parts: Mapping[str, Any] | None = None,
        patch: dict[str, Any] | Unset = UNSET,
        idempotency_key: str | None = None,
        **fields: Unpack[CheckpointFields],
    ) -> Checkpoint:
        """Starts a new session from this checkpoint, and returns its first one. No bytes are copied.

        `parts` replaces parts by values, as a save does, and `patch` has a JSON merge patch for each part it names:
        `cairn.checkpoints.fork(id, session="what-if", patch={"plan": {"city": "Rome"}})`.
        """
        json = api_fields("checkpoints.fork()", fields, CheckpointFields)
        json |= without_unset(session=session, parentSession=parent_session, patch=patch)
        carrier = Carrier(AsyncUploads(self._http))
        for name, value in (parts or {}).items():
            content = None if value is None else encode_value(name, value)
            part = content and {**await carrier.carry(name, content.source), "contentType": content.content_type}
            json.setdefault("parts", {})[name] = part
        return await self._http.request(
            Checkpoint, "POST", path("/v1/checkpoints/{}/fork", id), json=json, idempotency_key=idempotency_key
        )

    async def diff(
        self, before: str, after: str, *, part: Sequence[str] | None = None, limit: int | None = None
    ) -> Diff:
        """The changes from one checkpoint to another. `limit` is the most that are listed for each part."""
        route = path("/v1/checkpoints/{}/diff/{}", before, after)
        return await self._http.request(Diff, "GET", route, query={"part": part, "limit": limit})

    def export(self, id: str, *, on_progress: OnProgress | None = None) -> AsyncGenerator[bytes, None]:
        """An archive of this checkpoint, for `import_archive`."""
        return export_archive(self._http, path("/v1/checkpoints/{}/export", id), on_progress)

    async def read_part(self, id: str, name: str, **options: Unpack[ReadOptions]) -> bytes:
        """A part's exact bytes, or a range of them."""
        return await download_bytes(self._http, path("/v1/checkpoints/{}/parts/{}", id, name), name, options)

    def stream_part(self, id: str, name: str, **options: Unpack[ReadOptions]) -> AsyncGenerator[bytes, None]:
        """Like `read_part`, in bounded memory."""
        return download(self._http, path("/v1/checkpoints/{}/parts/{}", id, name), name, options)

    def chunks(self, id: str, name: str) -> AsyncPages[Chunk]:
        """The sizes and hashes of a part's chunks, by which a save finds a delta against a part it does not hold."""
        return self._http.pages(Chunk, path("/v1/checkpoints/{}/chunks/{}", id, name), {})

    async def read_attachment(self, id: str, name: str, **options: Unpack[ReadOptions]) -> bytes:
        return await download_bytes(self._http, path("/v1/checkpoints/{}/attachments/{}", id, name), name, options)


class Checkpoints(Blocking[AsyncCheckpoints]):
    save = blocking(AsyncCheckpoints.save)
    get = blocking(AsyncCheckpoints.get)
    list = blocking_pages(AsyncCheckpoints.list)
    ancestors = blocking_pages(AsyncCheckpoints.ancestors)
    children = blocking_pages(AsyncCheckpoints.children)
    moment = blocking(AsyncCheckpoints.moment)
    lease = blocking(AsyncCheckpoints.lease)
    update = blocking(AsyncCheckpoints.update)
    delete = blocking(AsyncCheckpoints.delete)
    restore = blocking(AsyncCheckpoints.restore)
    fork = blocking(AsyncCheckpoints.fork)
    diff = blocking(AsyncCheckpoints.diff)
    export = blocking_iterator(AsyncCheckpoints.export)
    read_part = blocking(AsyncCheckpoints.read_part)
    stream_part = blocking_iterator(AsyncCheckpoints.stream_part)
    chunks = blocking_pages(AsyncCheckpoints.chunks)
    read_attachment = blocking(AsyncCheckpoints.read_attachment)
