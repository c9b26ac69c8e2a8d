"""The keyword arguments that several methods take. docs/api.md says what each field means."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any, Literal, TypedDict

from ..models import SessionStatus, Volume

Labels = dict[str, str] | dict[str, int] | dict[str, str | int]


class PageOptions(TypedDict, total=False):
    limit: int
    """The size of a page, up to 100. Iteration goes on to the end of the list."""
    order: Literal["asc", "desc"]
    """The default is `desc`, newest first."""


class IncludeOptions(TypedDict, total=False):
    include: Sequence[Literal["parts", "deltas", "attachments"]]
    """The content to put into the answer, up to a byte budget."""
    have: str | None
    """A checkpoint whose parts the caller already has. The server sends deltas against those."""
    part: Sequence[str] | None
    """Include only these parts."""


class RelativesOptions(PageOptions, IncludeOptions, total=False):
    pass


class CheckpointFilters(RelativesOptions, total=False):
    session: str
    namespace: str
    key: str
    sequence: int
    before_sequence: int
    id_prefix: str
    agent: str
    name: str
    message_id: str
    tag: str | Sequence[str]
    """All of them must be present."""
    pinned: bool
    head: bool
    since: date | str
    until: date | str
    metadata: dict[str, Any]
    """What the metadata must contain."""


class SessionFilters(PageOptions, total=False):
    status: SessionStatus | Sequence[SessionStatus]
    labels: Labels
    """A session must have them all. Put the rarest first."""
    agent: str
    metadata: dict[str, Any]
    parent_session: str
    forked_from: str
    prefix: str
    search: str
    sort: Literal["creation", "activity"]
    since: date | str
    """Last active at or after this time."""
    until: date | str


class ShareFilters(PageOptions, total=False):
    checkpoint: str


class LatestOptions(IncludeOptions, total=False):
    namespace: str
    trace_id: str | None
    state_version: str | float | None
    max_age_seconds: int | None


class CheckpointChanges(TypedDict, total=False):
    name: str | None
    notes: str | None
    tags: Collection[str] | None
    pinned: bool


class CheckpointFields(CheckpointChanges, total=False):
    step: int | None
    trace_id: str | None
    state_version: str | float | None
    message_id: str | None
    metadata: dict[str, Any] | None
    vars: dict[str, Any] | None
    volumes: Sequence[Volume | Mapping[str, Any]] | None
    ttl_seconds: int | None


class RetentionChanges(TypedDict, total=False):
    max_age_seconds: int | None
    max_count: int | None


class SessionChanges(TypedDict, total=False):
    """What is left out is kept, inside `retention` too. None clears a field."""

    agent: str | None
    status: SessionStatus
    labels: Labels | None
    vars: dict[str, Any] | None
    metadata: dict[str, Any] | None
    parent_session: str | None
    retention: RetentionChanges | None


class TokenOptions(TypedDict, total=False):
    name: str | None
    session: str
    """Limits the token to this session and its sub-sessions."""
    any_name: bool
    parent_session: str
    ttl_seconds: int | None


class OwnerPolicy(TypedDict, total=False):
    retention: Mapping[Literal["max_age_seconds", "ceiling_seconds"], int | None] | None
    quota: Mapping[Literal["bytes", "checkpoints"], int | None] | None


class NewOwnerOptions(OwnerPolicy, total=False):
    database: int
    """The default is the emptiest."""


class OwnerListOptions(PageOptions, total=False):
    database: int


class OwnerChanges(OwnerPolicy, total=False):
    name: str
