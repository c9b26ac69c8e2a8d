"""A `Session` for the OpenAI Agents SDK.

```python
result = await Runner.run(agent, "Refund order 7", session=CairnSession("chat-42"))
```
"""

from ._session import CairnSession

__all__ = ["CairnSession"]
