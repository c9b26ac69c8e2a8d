"""A LangGraph checkpointer, for `invoke` and `ainvoke` alike.

```python
graph = builder.compile(checkpointer=CairnSaver())
```
"""

from ._saver import CairnSaver

__all__ = ["CairnSaver"]
