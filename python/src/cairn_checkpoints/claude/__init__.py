"""A `SessionStore` for the Claude Agent SDK.

```python
options = ClaudeAgentOptions(session_store=CairnSessionStore(), resume=session_id)
```
"""

from ._store import CairnSessionStore

__all__ = ["CairnSessionStore"]
