from __future__ import annotations

from .._routes.checkpoints import AsyncCheckpoints
from .._transport.http import Http, Json
from ..errors import ConflictError
from ..models import Checkpoint


async def find_repeated_save(http: Http, error: ConflictError, request: Json, fields: Json) -> Checkpoint:
    """If `error` is the refusal of a save that repeats an earlier one, returns that one. Otherwise raises `error`.

    The server replays only an identical request under an idempotency key. But a handle can build different requests
    from the same values, because its head, its bases and its upload ids differ, for instance in a restarted process.
    """
    if error.code != "IDEMPOTENCY_MISMATCH" or "sequence" not in error.details:
        raise error
    query = {"session": request["session"], "namespace": request.get("namespace", "")}
    earlier = await http.pages(Json, "/v1/checkpoints", query | {"sequence": error.details["sequence"]}).first()
    if earlier is None:
        raise error

    def identity(part: Json | None) -> object:
        return part and (part.get("sha256"), part["contentType"])

    given, saved = request["parts"], earlier["parts"]
    names = [*given, *saved] if fields.get("replace") else given
    has_same_parts = all(identity(given.get(name)) == identity(saved.get(name)) for name in names)
    if has_same_parts and all(earlier.get(name, value) == value for name, value in fields.items()):
        return await AsyncCheckpoints(http).get(earlier["id"])
    raise error
