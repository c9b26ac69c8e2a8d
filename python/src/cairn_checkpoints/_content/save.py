"""Saves parts, and sends only the bytes that the server is not known to have. Handles and adapters are built on it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence

from .._base.options import without_none
from .._routes.checkpoints import AsyncCheckpoints
from .._routes.uploads import INLINE_BYTES, AsyncUploads, Carrier, check_part_size
from .._transport.http import Http, Json
from .._transport.streams import OnProgress, is_rereadable
from .._values.parts import PartContent
from ..errors import BaseGoneError, DataCorruptError, ForbiddenError
from ..models import Checkpoint
from .attachments import Attachment, encode_attachments, new_bytes_of, note_attachments
from .delta import find_delta
from .held import Hashed, HeldPart
from .large import send_large
from .recent import Source
from .sharing import Bases, Sharing

Send = Callable[[Json], Awaitable[Checkpoint]]


async def save_parts(
    http: Http,
    request: Json,
    contents: Mapping[str, PartContent],
    bases: Bases,
    *,
    attachments: Sequence[Attachment] = (),
    on_progress: OnProgress | None = None,
    send: Send | None = None,
) -> tuple[Checkpoint, dict[str, HeldPart]]:
    """Saves `contents`, with any parts that `request` already has. Returns the checkpoint, and the parts to hold.

    If the server no longer has something that a part copies from, those bytes are sent after all. So is a part that
    would be kept from the parent, if the server knows of damage in its log. That is not possible for the parts of
    `request`, for an iterator, nor for a kept part that is neither held nor readable: those raise `BaseGoneError`.

    `send` sends the finished request, in place of `checkpoints.save`.
    """
    save = _Save(http, request, contents, bases, attachments, on_progress)
    while True:
        full = await save.encode()
        try:
            checkpoint = await (send or save.checkpoints.save)(full)
        except BaseGoneError as error:
            if not await save.do_without(error, full["parts"]):
                raise
        else:
            return checkpoint, save.finish(checkpoint)


class _Save:
    """One save, over all its attempts."""

    def __init__(
        self,
        http: Http,
        request: Json,
        contents: Mapping[str, PartContent],
        bases: Bases,
        attachments: Sequence[Attachment],
        on_progress: OnProgress | None,
    ) -> None:
        self.checkpoints = AsyncCheckpoints(http)
        self._http = http
        self._uploads = AsyncUploads(http)
        self._on_progress = on_progress
        self._request = request
        self._contents = contents
        self._attachments = attachments
        self._held = bases.held
        self._refused: set[str] = set()
        """The parts whose delta the server has refused."""
        self._hashed: dict[str, Hashed] = {}
        for name, content in contents.items():
            if isinstance(content.source, bytes):
                check_part_size(name, len(content.source))
                held = bases.held.get(name)
                self._hashed[name] = Hashed(content.source, held.content if held else None)
        values = {attachment.source: attachment.data for attachment in attachments}
        values |= {Source(part=name): hashed.data for name, hashed in self._hashed.items()}
        self._sharing = Sharing(values, bases)
        self._plain: Json = {}
        """The parts that do not go as pieces. They are encoded once, because a stream cannot be read again."""
        self._plain_carrier = Carrier(self._uploads, on_progress)

    async def encode(self) -> Json:
        """The request for the next attempt."""
        sharing = self._sharing
        await sharing.plan()
        pieced = {source.part: delta for source, delta in sharing.pieced.items() if source.part is not None}
        for name in self._contents:
            if name not in pieced and name not in self._plain:
                self._plain[name] = await self._encode_plain(name)

        carrier = Carrier(self._uploads, self._on_progress)
        attached = sum(len(new_bytes_of(attachment, sharing)) for attachment in self._attachments)
        carrier.room = self._plain_carrier.room - attached
        inputs = dict(self._plain)
        for name, (ops, new_bytes) in pieced.items():
            inputs[name] = {**await carrier.carry(name, new_bytes), "pieces": ops, **self._describe(name)}
        in_order = {name: inputs[name] for name in self._contents} | inputs
        return self._request | without_none(
            parts=self._request.get("parts", {}) | in_order,
            attachments=encode_attachments(self._attachments, sharing) or None,
            sources=sharing.sources_in(self._request.get("namespace", "")) or None,
        )

    async def do_without(self, error: BaseGoneError, sent: Json) -> bool:
        """Prepares an attempt that does not need what the server has lost. Returns false if there can be none."""
        if self._sharing.drop_refused(error):
            return True
        gone: list[str] = error.details.get("parts", [])
        deltas = [name for name in gone if name in self._contents and "delta" in sent[name]]
        kept = [name for name in gone if name not in sent]
        if not gone or len(deltas) + len(kept) < len(gone):
            return False
        for name in deltas:
            if not is_rereadable(self._contents[name].source):
                raise BaseGoneError(
                    f"Nothing was saved, because the last version of {name!r} went while its stream was read",
                    hint="Save again with a new stream. A file is read again by itself.",
                    details=error.details | {"parts": [name]},
                    request_id=error.request_id,
                ) from error
            self._refused.add(name)
            del self._plain[name]
        if lost := [name for name in kept if not await self._send_kept(error.details.get("keptFrom"), name)]:
            raise BaseGoneError(
                f"Nothing was saved, because the parent's {', '.join(map(repr, lost))} is damaged and cannot be kept",
                hint="Give the part to the save, or drop it with None.",
                details=error.details | {"parts": lost},
                request_id=error.request_id,
            ) from error
        return True

    def finish(self, checkpoint: Checkpoint) -> dict[str, HeldPart]:
        note_attachments(self._attachments, self._sharing, checkpoint.namespace)
        held = {}
        for name, hashed in self._hashed.items():
            self._sharing.stored(Source(part=name), Source(checkpoint.id, name), checkpoint.namespace)
            content = self._contents[name]
            held[name] = HeldPart(checkpoint.id, hashed, content.content_type, content.json)
        return held

    async def _encode_plain(self, name: str) -> Json:
        """Encodes a part as a delta if it shares bytes with its last version, and otherwise whole."""
        source, base = self._contents[name].source, None if name in self._refused else self._held.get(name)
        fields = self._describe(name)
        is_too_large_to_inline = not isinstance(source, bytes) or (not base and len(source) > INLINE_BYTES)
        if is_too_large_to_inline and name not in self._refused:
            return await send_large(self._http, self._request, name, source, self._on_progress) | fields
        if base and isinstance(source, bytes):
            delta = find_delta(base.data, source)
            if len(delta.new_bytes) < len(source):
                source, fields["delta"] = delta.new_bytes, {"base": base.checkpoint, "ops": delta.ops}
        return await self._plain_carrier.carry(name, source) | fields

    def _describe(self, name: str) -> Json:
        content, hashed = self._contents[name], self._hashed.get(name)
        sha256 = hashed.sha256 if hashed else None
        return without_none(sha256=sha256, contentType=content.content_type, version=content.version)

    async def _send_kept(self, parent: str | None, name: str) -> bool:
        """Adds a part of the parent to the request, whole. Returns false if its bytes are not to be had.

        They come from the held copy, or else from the server: damage in a log need not lie in this version's bytes.
        """
        try:
            if parent is None or not (part := (await self.checkpoints.get(parent)).parts.get(name)):
                return False
            held = self._held.get(name)
            if held and held.content.sha256 == part.sha256:
                data = held.data
            else:
                data = await self.checkpoints.read_part(parent, name, sha256=part.sha256)
        except (DataCorruptError, ForbiddenError):
            return False
        fields = without_none(sha256=part.sha256, contentType=part.content_type, version=part.version)
        self._plain[name] = await self._plain_carrier.carry(name, data) | fields
        return True
