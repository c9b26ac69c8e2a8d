"""Encodes the attachments of a request, whether it is a save or only attaches."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from .._base.options import without_none
from .._routes.sessions import AsyncSessions
from .._routes.uploads import inline_content
from .._transport.http import Json
from ..errors import BaseGoneError
from .find_copies import MIN_COPY
from .recent import Source
from .sharing import Bases, Sharing

AttachedStatus = Literal["running", "waiting", "failed"]


@dataclass(frozen=True)
class Attachment:
    """An attachment to add, whole."""

    key: str
    name: str
    data: bytes
    content_type: str | None = None
    keep: Literal["first", "last"] | None = None
    status: AttachedStatus | None = None
    """The session's status while the attachment's checkpoint is its head."""

    @property
    def source(self) -> Source:
        """How another value of the same request names it."""
        return Source(key=self.key, attachment=self.name)

    @cached_property
    def sha256(self) -> str | None:
        """Only an attachment with a hash can be copied from later, and nothing is ever copied from a short one."""
        return hashlib.sha256(self.data).hexdigest() if len(self.data) >= MIN_COPY else None


async def attach(
    sessions: AsyncSessions, session: str, request: Json, attachments: Sequence[Attachment], bases: Bases
) -> None:
    """Adds attachments to the checkpoint `request["key"]`. It sends only the bytes that `bases` lack."""
    namespace = request.get("namespace", "")
    sharing = Sharing({attachment.source: attachment.data for attachment in attachments}, bases)
    while True:
        await sharing.plan()
        encoded = encode_attachments(attachments, sharing)[request["key"]]
        full = request | without_none(attachments=encoded, sources=sharing.sources_in(namespace) or None)
        try:
            await sessions.attach(session, full, idempotency_key=False if are_repeatable(attachments) else None)
        except BaseGoneError as error:
            if not sharing.drop_refused(error):
                raise
        else:
            note_attachments(attachments, sharing, namespace)
            return


def are_repeatable(attachments: Sequence[Attachment]) -> bool:
    """True if it changes nothing to send these attachments a second time, however late."""
    return all(attachment.keep == "first" and attachment.status is None for attachment in attachments)


def new_bytes_of(attachment: Attachment, sharing: Sharing) -> bytes:
    pieced = sharing.pieced.get(attachment.source)
    return pieced.new_bytes if pieced else attachment.data


def encode_attachments(attachments: Sequence[Attachment], sharing: Sharing) -> dict[str, Json]:
    """By the key of their checkpoint, and then by name."""
    by_key: dict[str, Json] = {}
    for attachment in attachments:
        pieced = sharing.pieced.get(attachment.source)
        fields = without_none(
            pieces=pieced.ops if pieced else None,
            sha256=attachment.sha256,
            contentType=attachment.content_type,
            keep=attachment.keep,
            status=attachment.status,
        )
        content = inline_content(new_bytes_of(attachment, sharing))
        by_key.setdefault(attachment.key, {})[attachment.name] = content | fields
    return by_key


def note_attachments(attachments: Sequence[Attachment], sharing: Sharing, namespace: str) -> None:
    """Records that the server has stored the attachments, so that later requests can copy from them."""
    for attachment in attachments:
        if attachment.sha256:
            stored_as = attachment.source._replace(namespace=namespace, sha256=attachment.sha256)
            sharing.stored(attachment.source, stored_as, namespace)
