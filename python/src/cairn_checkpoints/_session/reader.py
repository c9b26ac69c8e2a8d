"""Reads parts as values for a session handle. It downloads only what the cache lacks, and caches what it read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from .._content.held import PartCache, Place, best_base
from .._content.resolve import resolve_parts
from .._routes.checkpoints import AsyncCheckpoints
from .._routes.options import IncludeOptions
from .._transport.streams import OnProgress
from .._values.instances import build
from .._values.parts import decode_value
from ..errors import BadRequestError
from ..models import Checkpoint


@dataclass(frozen=True)
class Loaded:
    checkpoint: Checkpoint
    parts: dict[str, Any]


class LoadOptions(TypedDict, total=False):
    parts: Collection[str]
    """Load only these parts. Others, such as a large one, can be read with `stream`."""
    types: Mapping[str, Any]
    """What to build from each part that was saved with dataclasses or pydantic models: `{"history": list[Turn]}`."""
    on_progress: OnProgress


def include_options(cache: PartCache, place: Place, options: LoadOptions) -> IncludeOptions:
    """The query that makes the server send the wanted parts with a checkpoint, as deltas against the cached ones."""
    names = options.get("parts")
    if isinstance(names, str):
        raise TypeError(f"parts must be a list of names, such as [{names!r}]")
    if names is not None and not names:
        return {}
    return {"include": ["deltas"], "have": best_base(cache.get(place)), "part": list(names) if names else None}


async def decode(
    checkpoints: AsyncCheckpoints, cache: PartCache, place: Place, checkpoint: Checkpoint, options: LoadOptions
) -> Loaded:
    """The values of a checkpoint that was fetched with `include_options`."""
    names, on_progress = options.get("parts"), options.get("on_progress")
    held = await resolve_parts(checkpoints, checkpoint, cache.get(place), names, on_progress)
    cache.advance(place, checkpoint, held)
    values = {name: decode_value(part.data, part.content_type) for name, part in held.items()}
    for name, hint in options.get("types", {}).items():
        if name in values:
            try:
                values[name] = build(hint, values[name])
            except (TypeError, ValueError) as cause:
                raise BadRequestError(f"The part {name!r} does not fit the type {hint}: {cause}") from cause
    described = {name: replace(part, base64=None, text=None, delta=None) for name, part in checkpoint.parts.items()}
    return Loaded(replace(checkpoint, parts=described), values)
