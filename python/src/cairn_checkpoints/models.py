"""What the API answers with. The fields are the API's, in snake case, and times are `datetime`s in UTC."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Scope = Literal["read", "write", "delete", "manage"]
SessionStatus = Literal["running", "waiting", "completed", "failed", "interrupted"]
Role = Literal["main", "call", "companion"]
Change = Literal["added", "removed", "changed"]


@dataclass(frozen=True, kw_only=True)
class Part:
    """Describes a part or an attachment. It has content too, if `include` asked for that and it fitted the answer."""

    size: int
    content_type: str
    sha256: str | None = None
    version: str | None = None
    json: Any = field(default=None, repr=False)
    text: str | None = field(default=None, repr=False)
    base64: str | None = field(default=None, repr=False)
    delta: PartDelta | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class PartDelta:
    """Says that `base64` holds only the bytes that the same part of the checkpoint `base` lacks."""

    base: str
    ops: list[Any]


@dataclass(frozen=True, kw_only=True)
class Volume:
    name: str
    driver: str
    mount_path: str
    snapshot: VolumeSnapshot | None = None
    remote: str | None = None


@dataclass(frozen=True, kw_only=True)
class VolumeSnapshot:
    branch: str | None = None
    commit_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    id: str
    session: str
    namespace: str
    key: str | None
    parent: str | None
    """Stays as it was saved, even after the parent is deleted."""
    sequence: int
    """Counts a session's saves from 1, in commit order."""
    name: str | None
    notes: str | None
    tags: list[str]
    step: int | None
    trace_id: str | None
    state_version: str | float | None
    message_id: str | None
    metadata: dict[str, Any]
    vars: dict[str, Any]
    volumes: list[Volume]
    pinned: bool
    ttl_seconds: int | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
    created_by: str
    restore_count: int
    size: int
    parts: dict[str, Part]
    attachments: dict[str, Part] = field(default_factory=dict)
    """Empty unless `include` asked for them."""
    role: Role | None = None
    caller: str | None = None
    as_of: str | None = None
    replay_of: str | None = None
    """On a fork or a restore of a moment that its session had left: the checkpoint whose step is to be done again."""
    held: bool = False
    """True while another checkpoint's moment keeps this one from expiring."""
    lease_version: int = 0


@dataclass(frozen=True, kw_only=True)
class MomentMember:
    id: str
    namespace: str
    key: str | None
    sequence: int
    role: Role | None = None


@dataclass(frozen=True, kw_only=True)
class Moment:
    stands: bool
    """True if the session stands here, so that the attachments are part of the moment. False if it has gone on."""
    checkpoints: list[MomentMember]


@dataclass(frozen=True, kw_only=True)
class Chunk:
    size: int
    sha256: str


@dataclass(frozen=True, kw_only=True)
class CheckpointDeletion:
    id: str
    dry_run: bool
    head: str | None
    """The namespace's head afterwards."""


@dataclass(frozen=True, kw_only=True)
class Retention:
    max_age_seconds: int | None
    max_count: int | None


@dataclass(frozen=True, kw_only=True)
class ForkOrigin:
    session: str
    checkpoint: str


@dataclass(frozen=True, kw_only=True)
class Session:
    id: str
    agent: str | None
    status: SessionStatus
    labels: dict[str, str]
    vars: dict[str, Any]
    metadata: dict[str, Any]
    parent_session: str | None
    forked_from: ForkOrigin | None
    retention: Retention
    head: str | None
    """The live head of the default namespace."""
    checkpoint_count: int
    logical_bytes: int
    size: int
    created_at: datetime
    last_activity_at: datetime
    expires_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Deletion:
    """What the deletion of a session or of an owner took with it."""

    id: str
    dry_run: bool
    sessions: int
    checkpoints: int


@dataclass(frozen=True, kw_only=True)
class Erasure:
    dry_run: bool
    sessions: int
    checkpoints: int
    ids: list[str]
    """The ids of the first 100 of the sessions."""
    more: bool
    """True for a dry run that did not count them all."""


@dataclass(frozen=True, kw_only=True)
class PolicyPreview:
    """How many checkpoints a retention policy would remove, counted up to 10,000."""

    checkpoints: int
    more: bool


@dataclass(frozen=True, kw_only=True)
class Attachments:
    session: str
    namespace: str
    key: str
    attachments: dict[str, Part]


@dataclass(frozen=True, kw_only=True)
class Upload:
    id: str
    size: int
    sha256: str
    expires_at: datetime


@dataclass(frozen=True, kw_only=True)
class ValueChange:
    change: Change
    path: list[str | int]
    before: str | None = None
    """JSON text, so that every number keeps its digits."""
    after: str | None = None
    shortened: bool = False


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One line of a JSONL part."""

    offset: int
    size: int
    text: str
    shortened: bool = False
    invalid: bool = False
    not_utf8: bool = False


@dataclass(frozen=True, kw_only=True)
class EntryChange:
    change: Change
    before: Entry | None = None
    after: Entry | None = None
    changes: list[ValueChange] | None = None
    more_changes: bool = False


@dataclass(frozen=True, kw_only=True)
class PartDiff:
    name: str
    change: Change | Literal["unknown"]
    before: Part | None = None
    after: Part | None = None
    format: str | None = None
    """Says which details there are: `changes` for `json`, `entries` for `jsonl`, and `patch` for `text`."""
    not_utf8: bool = False
    changes: list[ValueChange] | None = None
    entries: list[EntryChange] | None = None
    counts: dict[str, int] | None = None
    patch: str | None = None
    patch_offset: int | None = None
    shortened: bool = False
    cut: str | None = None
    """Why the detail is incomplete, if it is."""


@dataclass(frozen=True, kw_only=True)
class DiffSide:
    id: str
    session: str
    sequence: int


@dataclass(frozen=True, kw_only=True)
class Diff:
    before: DiffSide
    after: DiffSide
    identical: bool
    """Parts, vars and volumes are equal. Fields may still differ."""
    fields: list[ValueChange]
    vars: list[ValueChange]
    volumes: list[ValueChange]
    parts: list[PartDiff]
    unchanged: list[str]
    truncated: bool


@dataclass(frozen=True, kw_only=True)
class Import:
    status: Literal["pending", "imported", "duplicate"]
    session: str
    head: str | None
    sessions: int
    checkpoints: int
    bytes_read: int
    bytes_total: int
    uploads: list[str] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Token:
    id: str
    name: str | None
    scopes: list[Scope]
    session: str | None
    name_prefix: str | None = None
    """What the name of a session that it makes must start with."""
    created_by: str | None
    created_at: datetime
    expires_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class NewToken(Token):
    token: str = field(repr=False)
    """The token's text, which is shown only this once."""


@dataclass(frozen=True, kw_only=True)
class TokenRevocation:
    id: str
    dry_run: bool
    tokens: int


@dataclass(frozen=True, kw_only=True)
class OwnerName:
    id: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Identity:
    owner: OwnerName
    token: Token


@dataclass(frozen=True, kw_only=True)
class Share:
    id: str
    name: str | None
    checkpoint: str
    session: str
    created_by: str
    created_at: datetime
    expires_at: datetime


@dataclass(frozen=True, kw_only=True)
class NewShare(Share):
    secret: str = field(repr=False)
    url: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class ShareRevocation:
    id: str
    dry_run: bool


@dataclass(frozen=True, kw_only=True)
class SharedCheckpoint:
    id: str
    name: str | None
    notes: str | None
    tags: list[str]
    step: int | None
    state_version: str | float | None
    volumes: list[Volume]
    created_at: datetime
    size: int
    parts: dict[str, Part]
    shared_until: datetime


@dataclass(frozen=True, kw_only=True)
class Quota:
    bytes: int | None
    checkpoints: int | None


@dataclass(frozen=True, kw_only=True)
class OwnerRetention:
    max_age_seconds: int | None
    ceiling_seconds: int | None


@dataclass(frozen=True, kw_only=True)
class Owner(OwnerName):
    retention: OwnerRetention
    quota: Quota
    database: int
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class NewOwner:
    owner: Owner
    token: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Expiring:
    """A session that loses a checkpoint within a week, and the first that it loses."""

    session: str
    status: SessionStatus
    checkpoint: str
    sequence: int
    at: datetime
    cause: Literal["window", "ttl", "maxCount", "ceiling"]
    ceiling_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Usage:
    sessions: int
    checkpoints: int
    logical_bytes: int
    stored_bytes: int
    record_bytes: int | None = None
    quota: Quota
    expiring_soon: list[Expiring]
    more_expiring_soon: bool


@dataclass(frozen=True, kw_only=True)
class VerifyProblem:
    kind: Literal["damage", "key"]
    session: str
    checkpoint: str | None
    part: str | None = None
    attachment: str | None = None
    message: str


@dataclass(frozen=True, kw_only=True)
class VerifyReport:
    deep: bool
    checked: dict[str, int]
    problems: list[VerifyProblem]
    next_cursor: str | None
