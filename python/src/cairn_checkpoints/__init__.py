"""Serverless checkpoints for AI agents: save what changed after every step, resume anywhere.

```python
session = Cairn().session("run-42")
session.save({"state": state, "history": history})
resumed = session.load()
```

Each framework's adapter is a module of its own, such as `cairn_checkpoints.langgraph`. This one loads none of them.
"""

from ._client import AsyncCairn, Cairn
from ._session.handle import AsyncSessionHandle, SessionHandle
from ._session.reader import Loaded
from ._session.resume import FreshStart
from ._transport.observe import RequestEvent
from ._transport.pages import AsyncPages, Page, Pages
from ._transport.streams import Progress
from ._values.tags import ExactNumber, JsValue
from .errors import (
    BadRequestError,
    BadResponseError,
    BaseGoneError,
    CairnError,
    ConflictError,
    DataCorruptError,
    ForbiddenError,
    HeadMovedError,
    NetworkError,
    NotFoundError,
    PinnedError,
    QuotaExceededError,
    RateLimitedError,
    RequestTimeoutError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
    UnsavableValueError,
)
from .models import Checkpoint, Part, Session

__all__ = [
    "AsyncCairn",
    "AsyncPages",
    "AsyncSessionHandle",
    "BadRequestError",
    "BadResponseError",
    "BaseGoneError",
    "Cairn",
    "CairnError",
    "Checkpoint",
    "ConflictError",
    "DataCorruptError",
    "ExactNumber",
    "ForbiddenError",
    "FreshStart",
    "HeadMovedError",
    "JsValue",
    "Loaded",
    "NetworkError",
    "NotFoundError",
    "Page",
    "Pages",
    "Part",
    "PinnedError",
    "Progress",
    "QuotaExceededError",
    "RateLimitedError",
    "RequestEvent",
    "RequestTimeoutError",
    "Session",
    "SessionHandle",
    "TooLargeError",
    "UnauthorizedError",
    "UnavailableError",
    "UnsavableValueError",
]
