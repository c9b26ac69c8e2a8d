"""A plain agent loop that survives being killed. Stop it at any moment and run it again: it goes on where it was.

CAIRN_TOKEN=... python examples/loop.py
"""

import os
import time

from cairn_checkpoints import Cairn


def model(history):
    """Stands in for a model: it takes its time, and gives the next number of the Collatz sequence."""
    time.sleep(float(os.environ.get("STEP_MS", "500")) / 1000)
    number = history[-1]["content"]
    return {"role": "assistant", "content": number // 2 if number % 2 == 0 else 3 * number + 1}


session = Cairn().session(os.environ.get("CAIRN_SESSION", "loop-example"))

resumed = session.load(
    trace_id="collatz-of-9",
    state_version=1,
    max_age_seconds=24 * 60 * 60,
    on_fresh=lambda why: print(f"starting afresh: {why.message}"),
)
history = resumed.parts["history"] if resumed else [{"role": "user", "content": 9}]
if resumed:
    print(f"resuming after step {resumed.checkpoint.step}")

while history[-1]["content"] != 1:
    history.append(model(history))
    saved = session.save({"history": history}, step=len(history) - 1)
    print(f"saved step {saved.step}", flush=True)

print("result:", *(message["content"] for message in history))
session.clear()
