from __future__ import annotations

import inspect
import math
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .._base import limits
from .._base.options import UNSET, Unset, api_fields, check_options, without_none, without_unset
from .._base.per_process import PerProcess
from .._content.held import HeldParts, PartCache, Place
from .._content.save import save_parts
from .._content.sharing import Bases
from .._routes.checkpoints import AsyncCheckpoints
from .._routes.options import CheckpointFields, Labels, RetentionChanges
from .._routes.sessions import AsyncSessions, is_missing_sub_session
from .._transport.blocking import Blocking, blocking, blocking_iterator
from .._transport.http import Http, Json, random_key
from .._transport.streams import OnProgress
from .._transport.turns import Turns
from .._values.parts import PartContent, encode_value
from .._values.tags import parse_json
from .._values.writer import plain_json
from ..errors import BadRequestError, CairnError, ConflictError, HeadMovedError, NotFoundError
from ..models import Checkpoint, Role, SessionStatus
from .append import Appender, Items, cannot_append
from .head_tracker import HeadTracker
from .reader import Loaded, LoadOptions, decode, include_options
from .repeated_save import find_repeated_save
from .resume import FreshStart, StateVersion, fresh_start_of, has_version, is_newer, normal_version

if TYPE_CHECKING:
    from typing_extensions import Unpack

ExpectedHead = str | Literal[False] | Unset | None
"""An id, None for no head, or False for any. The default is the last head that the handle saw, if it has looked."""
Changes = dict[str, PartContent | None]
"""What a save does to each part: it stores new content, or drops the part."""
Migrated = Mapping[str, Any] | None
Migrate = Callable[[dict[str, Any], StateVersion], Migrated | Awaitable[Migrated]]


class AppendFields(CheckpointFields, total=False):
    status: SessionStatus
    """The session's status from this save on."""
    labels: Labels
    """Labels to give the session. A name that it already has keeps its value."""
    retention: RetentionChanges
    """Given to a session that has no retention of its own."""
    key: str | None
    role: Role
    caller: str
    as_of: str


class SaveFields(AppendFields, total=False):
    parent: str | None
    """By default the head. An older checkpoint branches, and None starts a new root."""
    parent_key: str
    move_head: bool
    replace: bool
    """Keep none of the parent's parts."""


@dataclass(frozen=True)
class _LeftByLoad:
    """`load` can leave work for the next save."""

    root: bool = False
    """It rejected the head. So the save starts a new root, and inherits none of the head's parts."""
    changes: Changes = field(default_factory=dict)
    """It migrated parts, which the save stores."""


class AsyncSessionHandle:
    """Saves to and loads from one session, as one writer. Its calls take effect in the order in which they start."""

    def __init__(
        self,
        http: Http,
        cache: PerProcess[PartCache],
        session: str | Callable[[], Awaitable[str]],
        *,
        namespace: str | None,
        parent_session: str | None,
        checks_head: bool,
    ) -> None:
        self._http = http
        self._checkpoints = AsyncCheckpoints(http)
        self._sessions = AsyncSessions(http)
        self._cache = cache
        self._session = session
        self._namespace = namespace
        self._parent_session = parent_session
        self._checks_head = checks_head
        self._turns = PerProcess(Turns)
        self._tracker = HeadTracker(self._checkpoints)
        self._appender = Appender(http)
        self._left = _LeftByLoad()
        self._resume_fields: Json = {}
        """The trace id and state version that each save sends, since a `load` that checks them needs them there."""
        self._version: StateVersion = None
        """The state version given to the last `load`. The caller's code expects it, so `restore` refuses any other."""

    @property
    def head(self) -> str | None:
        """The id of the last head that the handle saw."""
        return None if self._tracker.head is UNSET else self._tracker.head

    async def save(
        self,
        parts: Mapping[str, Any] | None = None,
        *,
        content_types: Mapping[str, str] | None = None,
        expected_head: ExpectedHead = UNSET,
        idempotency_key: str | None = None,
        on_progress: OnProgress | None = None,
        **fields: Unpack[SaveFields],
    ) -> Checkpoint:
        """Saves a checkpoint, and sends only what changed: `session.save({"history": history}, step=3)`.

        A part that is left out is kept from the parent, and None drops one.
        """
        given = _copy_of(api_fields("save()", fields, SaveFields))
        held = self._cache.get().get(self._place(self._session)) if isinstance(self._session, str) else {}
        changes = _encode_parts({} if parts is None else parts, content_types or {}, held)
        async with self._turn() as session:
            return await self._commit(
                session, given, changes, expected_head, idempotency_key=idempotency_key, on_progress=on_progress
            )

    async def append(self, name: str, items: Sequence[Any], /, **fields: Unpack[AppendFields]) -> Checkpoint:
        """Saves a checkpoint in which the part `name`, a list, has these items added. It starts a missing part.

        The earlier items are not read, so it takes the same time however many there are.
        """
        given = _copy_of(api_fields("append()", fields, AppendFields))
        encoded = Items(name, items)
        async with self._turn() as session:
            if name in self._left.changes:
                raise cannot_append(name, "load() migrated it, and it is not saved yet")
            head = self._expected(UNSET)
            if head is UNSET:
                head = await self._current_head(session)
                if self._checks_head:
                    self._tracker.set_head(head)
            # The save must fail if the head has moved, even for a handle that accepts any: it would drop newer items.
            expected = UNSET if self._checks_head else head

            async def save(delta: Json | None) -> Checkpoint:
                if delta is None:
                    return await self._commit(session, given, {name: encoded.part}, expected)
                return await self._commit(session, given, {}, expected, encoded={name: delta})

            return await (save(None) if head is None or self._left.root else self._appender.append(head, encoded, save))

    async def load(
        self,
        *,
        trace_id: str | None = None,
        state_version: StateVersion = None,
        max_age_seconds: float | None = None,
        migrate: Migrate | None = None,
        on_fresh: Callable[[FreshStart], object] | None = None,
        **options: Unpack[LoadOptions],
    ) -> Loaded | None:
        """Loads the head with its parts. Returns None if there is none, or it fails a guard, and tells `on_fresh` why.

        Later saves carry this `trace_id` and `state_version`. `migrate(parts, version)` turns the parts of an older
        version into the current ones, or returns None to start afresh. It must not call this handle.
        """
        check_options("load()", options, LoadOptions)
        version = normal_version(state_version)
        age = None if max_age_seconds is None else math.ceil(min(max_age_seconds, limits.SECONDS))
        async with self._turn() as session:
            found, left = await self._load(session, trace_id, version, age, migrate, options)
            resumed = {} if isinstance(found, FreshStart) else _resume_fields_of(found.checkpoint)
            self._set_head(found.head if isinstance(found, FreshStart) else found.checkpoint.id, left)
            self._resume_fields |= resumed | without_none(traceId=trace_id, stateVersion=version)
            self._version = version
        if isinstance(found, Loaded):
            return found
        if on_fresh:
            await _result_of(on_fresh(found))
        return None

    async def read(self, id: str, **options: Unpack[LoadOptions]) -> Loaded:
        """Loads any checkpoint with its parts. The head stays where it is."""
        check_options("read()", options, LoadOptions)
        async with self._turn() as session:
            return await self._read(session, id, options)

    async def restore(self, id: str, *, expected_head: ExpectedHead = UNSET, **options: Unpack[LoadOptions]) -> Loaded:
        """Moves the head back, or forward, to a checkpoint of this session, and loads it."""
        check_options("restore()", options, LoadOptions)
        async with self._turn() as session:
            loaded = await self._read(session, id, options)
            checkpoint = loaded.checkpoint
            if (checkpoint.session, checkpoint.namespace) != self._place(session):
                raise NotFoundError(f"The checkpoint {id} is not in this handle's session and namespace")
            if not has_version(checkpoint, self._version):
                raise ConflictError(
                    f"The checkpoint {id} has the state version {checkpoint.state_version}, not {self._version}",
                    code="VERSION_MISMATCH",
                    hint="Restore it with cairn.checkpoints.restore, and then load it with migrate.",
                )
            if self._uses_tracked_head(expected_head):
                restored = await self._tracker.restore(id)
            else:
                restored = await self._checkpoints.restore(id, expected_head=self._expected(expected_head))
            self._set_head(restored.id)
            own_trace = without_none(traceId=self._resume_fields.get("traceId"))
            self._resume_fields = _resume_fields_of(checkpoint) | own_trace
            return Loaded(restored, loaded.parts)

    async def stream(self, name: str, *, on_progress: OnProgress | None = None) -> AsyncGenerator[bytes, None]:
        """Reads one part of the head in bounded memory, and checks its hash: `file.writelines(session.stream("db"))`.

        That is the last head that the handle saw or, if it has seen none, the session's current head.
        """
        async with self._turn() as session:
            if self._left.root:
                raise NotFoundError("The handle has started afresh, and has saved nothing since")
            head = await (
                self._checkpoints.get(self.head)
                if self.head
                else self._sessions.latest(session, namespace=self._namespace or "")
            )
        sha256 = head.parts[name].sha256 if name in head.parts else None
        async with aclosing(
            self._checkpoints.stream_part(head.id, name, sha256=sha256, on_progress=on_progress)
        ) as part:
            async for chunk in part:
                yield chunk

    async def clear(self, *, force: bool = False, expected_head: ExpectedHead = UNSET) -> None:
        """Deletes the session, with its checkpoints and sub-sessions, when the work is done. Forks stay.

        Pinned checkpoints refuse it, and so do those of another namespace than the handle's, unless it has `force`.
        """
        async with self._turn() as session:
            try:
                if not force:
                    await self._refuse_if_namespaces_share(session)
                await self._delete(session, self._expected(expected_head), force)
            except CairnError as error:
                if not isinstance(error, NotFoundError) and not await self._is_not_created_yet(error, session):
                    raise
            self._cache.get().delete(self._place(session))
            self._set_head(None)

    async def _load(
        self,
        session: str,
        trace_id: str | None,
        version: StateVersion,
        max_age_seconds: int | None,
        migrate: Migrate | None,
        options: LoadOptions,
    ) -> tuple[Loaded | FreshStart, _LeftByLoad]:
        cache, place = self._cache.get(), self._place(session)
        try:
            head = await self._sessions.latest(
                session,
                namespace=place[1],
                trace_id=trace_id,
                # The server would refuse a head of another version, but `migrate` needs to see it.
                state_version=None if migrate else version,
                max_age_seconds=max_age_seconds,
                **include_options(cache, place, options),
            )
        except CairnError as error:
            if await self._is_not_created_yet(error, session):
                return FreshStart("no_session", f"There is no session {session!r}"), _LeftByLoad()
            why = fresh_start_of(error)
            return why, _LeftByLoad(root=why.head is not None)
        if not migrate or has_version(head, version):
            return await decode(self._checkpoints, cache, place, head, options), _LeftByLoad()

        if not is_newer(head.state_version, version):
            # The types are those of the current version, so the old parts stay plain data.
            old = await decode(self._checkpoints, cache, place, head, options | {"types": {}})
            dropped: Changes = dict.fromkeys(old.parts)
            if (parts := await _result_of(migrate(old.parts, head.state_version))) is not None:
                return Loaded(old.checkpoint, dict(parts)), _LeftByLoad(changes=dropped | _encode_parts(parts, {}, {}))
        message = f"The head has the state version {head.state_version}, which was not migrated to {version}"
        return FreshStart("version_mismatch", message, head.id), _LeftByLoad(root=True)

    async def _read(self, session: str, id: str, options: LoadOptions) -> Loaded:
        cache, place = self._cache.get(), self._place(session)
        checkpoint = await self._checkpoints.get(id, **include_options(cache, place, options))
        return await decode(self._checkpoints, cache, place, checkpoint, options)

    async def _commit(
        self,
        session: str,
        fields: Json,
        given: Changes,
        expected_head: ExpectedHead,
        *,
        encoded: Json | None = None,
        idempotency_key: str | None = None,
        on_progress: OnProgress | None = None,
    ) -> Checkpoint:
        """Builds the request for a save, sends it, and updates the cache and the tracked head from the answer."""
        is_on_head = "parent" not in fields and "parentKey" not in fields
        # What `load` left applies only to a save that continues from the head, and that does not replace all parts.
        continues = (is_on_head or fields.get("parent", False) == self._tracker.head) and not fields.get("replace")
        changes = self._left.changes | given if continues else given
        request = {
            **self._resume_fields,
            **({"parent": None} if is_on_head and self._left.root else {}),
            **fields,
            **without_none(session=session, namespace=self._namespace, parentSession=self._parent_session),
            **without_unset(expectedHead=self._expected(expected_head)),
            "parts": {name: None for name, content in changes.items() if content is None} | (encoded or {}),
        }
        key = random_key() if idempotency_key is None else idempotency_key
        moved_head = fields.get("moveHead") is not False

        async def send(full: Json) -> Checkpoint:
            nonlocal moved_head
            try:
                if self._uses_tracked_head(expected_head):
                    return await self._tracker.save(full, key)
                return await self._checkpoints.save(full, idempotency_key=key)
            except ConflictError as error:
                earlier = await find_repeated_save(self._http, error, full, fields)
                # This save repeated an earlier one. If the handle has moved on since then, its head must not go back.
                moved_head &= self._tracker.head in (UNSET, earlier.parent)
                return earlier

        cache, place = self._cache.get(), self._place(session)
        bases = Bases(cache.get(place), [cache.get((session, ""))] if self._namespace else [])
        contents = {name: content for name, content in changes.items() if content}
        checkpoint, held = await save_parts(self._http, request, contents, bases, on_progress=on_progress, send=send)
        cache.advance(place, checkpoint, held)
        self._appender.saved(checkpoint, changes)
        if moved_head:
            self._set_head(checkpoint.id)
            self._resume_fields = _resume_fields_of(checkpoint)
        return checkpoint

    async def _current_head(self, session: str) -> str | None:
        """None if there has never been a head. It raises if the head has expired, with its history."""
        try:
            return (await self._sessions.latest(session, namespace=self._namespace or "")).id
        except CairnError as error:
            if not await self._is_not_created_yet(error, session) and fresh_start_of(error).reason == "expired":
                raise
            return None

    async def _is_not_created_yet(self, error: CairnError, session: str) -> bool:
        return self._parent_session is not None and await is_missing_sub_session(error, self._sessions, session)

    async def _refuse_if_namespaces_share(self, session: str) -> None:
        """A handle that names a namespace is one of several writers, and must not delete the others' work."""
        if self._namespace is None:
            return
        async for checkpoint in self._checkpoints.list(session=session, limit=limits.PAGE_ITEMS):
            if checkpoint.namespace != self._namespace:
                raise ConflictError(
                    f"The session also has checkpoints in the namespace {checkpoint.namespace!r}, so it was kept",
                    hint="To delete all its namespaces, call clear(force=True).",
                )

    async def _delete(self, session: str, expected: str | Unset | None, force: bool) -> None:
        namespace = None if expected is UNSET else self._namespace
        try:
            await self._sessions.delete(session, expected_head=expected, namespace=namespace, force=force)
        except HeadMovedError as error:
            # Deleting is still safe if the head has expired, or if it is this handle's own save whose answer was lost.
            head = error.details.get("head")
            if head is not None and not await self._tracker.accept_own_head(head):
                raise
            await self._delete(session, head, force)

    def _place(self, session: str) -> Place:
        return session, self._namespace or ""

    def _set_head(self, head: str | None, left: _LeftByLoad | None = None) -> None:
        self._tracker.set_head(head)
        self._left = left or _LeftByLoad()

    def _uses_tracked_head(self, given: ExpectedHead) -> bool:
        return given is UNSET and self._checks_head

    def _expected(self, given: ExpectedHead) -> str | Unset | None:
        """The `expectedHead` to send. `UNSET` accepts any head."""
        if self._uses_tracked_head(given):
            return self._tracker.head
        return UNSET if given is False else given

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[str]:
        """Gives the session's id, once all the handle's earlier calls have finished."""
        async with self._turns.get().take(self._http.io):
            if not isinstance(self._session, str):
                self._session = await self._session()
            yield self._session


class SessionHandle(Blocking[AsyncSessionHandle]):
    """Saves to and loads from one session, as one writer. Calls from several threads take their turns."""

    @property
    def head(self) -> str | None:
        """The id of the last head that the handle saw."""
        return self._core.head

    save = blocking(AsyncSessionHandle.save)
    append = blocking(AsyncSessionHandle.append)
    load = blocking(AsyncSessionHandle.load)
    read = blocking(AsyncSessionHandle.read)
    restore = blocking(AsyncSessionHandle.restore)
    stream = blocking_iterator(AsyncSessionHandle.stream)
    clear = blocking(AsyncSessionHandle.clear)


def _encode_parts(parts: Mapping[str, Any], content_types: Mapping[str, str], held: HeldParts) -> Changes:
    if not isinstance(parts, Mapping) or not all(isinstance(name, str) for name in parts):
        raise BadRequestError('The parts must be a dict of values by name, such as {"state": state}')
    previous = {name: part.json for name, part in held.items()}
    return {
        name: None if value is None else encode_value(name, value, content_types.get(name), previous.get(name))
        for name, value in parts.items()
    }


def _copy_of(fields: Json) -> Json:
    """The fields as they are now, since the save may wait for its turn. A value that is not plain JSON is refused."""
    copy: Json = parse_json(plain_json(fields))
    return copy


def _resume_fields_of(checkpoint: Checkpoint) -> Json:
    return without_none(traceId=checkpoint.trace_id, stateVersion=checkpoint.state_version)


async def _result_of(returned: Any) -> Any:
    """What a callback gave, whether it is a function or a coroutine function."""
    return await returned if inspect.isawaitable(returned) else returned
