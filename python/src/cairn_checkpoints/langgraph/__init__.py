"""A LangGraph checkpointer, for `invoke` and `ainvoke` alike.

```python
graph = builder.compile(checkpointer=CairnSaver())
```
"""

from ._copy.threads import CopyReport, acopy_threads, copy_threads
from ._saver import CairnSaver

__all__ = ["CairnSaver", "CopyReport", "acopy_threads", "copy_threads"]
