"""The Python half of the benchmark. bench/python.ts starts it, and gives it one command on each line, as JSON."""

import hashlib
import json
import random
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx

from cairn_checkpoints import Cairn

MIB = 1 << 20
WARM_UP = 30


class Text:
    """Gives the next so many characters, and never the same stretch twice."""

    def __init__(self, path):
        self._file = Path(path).open(encoding="utf-8", newline="")  # noqa: SIM115

    def take(self, length):
        taken = self._file.read(length)
        if len(taken) < length:
            raise EOFError("The benchmark's text is used up")
        return taken


class Driver:
    def __init__(self, text_path):
        self._text = Text(text_path)

    def open_thread(self, **options):
        # Only this command loads LangGraph, so that the others measure the SDK alone.
        from threads import Thread

        self._thread = Thread(self._text, **options)

    def run(self, turns):
        return self._thread.run(turns)

    def size(self):
        return self._thread.size()

    def finish(self):
        self._thread.finish()

    def time_saves(self, url, token, baseline_url, form, size, saves):
        """The median times of a 4 KB save onto a history of this size: with Cairn, and with the baseline Worker."""
        cairn, baseline = Cairn(url=url, token=token), httpx.Client(base_url=baseline_url, timeout=60)
        for step in range(WARM_UP):
            cairn.session("warm-up").save({"history": f"step {step}"})
            baseline.post("/warm-up", content=b"x").raise_for_status()
        history, session = {"bytes": b"", "a string": "", "a list of messages": []}[form], cairn.session("large")

        def lines(count):
            messages = [{"role": "user", "content": self._text.take(3750)} for _ in range(count)]
            text = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in messages)
            return {"bytes": text.encode(), "a string": text, "a list of messages": messages}[form]

        history += lines(size // 4000)
        session.save({"history": history})
        times = {"cairn": [], "baseline": []}
        for _ in range(saves):
            history += lines(1)
            times["cairn"].append(milliseconds_of(session.save, {"history": history}))
            times["baseline"].append(milliseconds_of(post_whole, baseline, history))
        if Cairn(url=url, token=token).session("large").load().parts["history"] != history:
            raise AssertionError("The history came back changed")
        return {name: statistics.median(values) for name, values in times.items()}

    def move_file(self, url, token, mebibytes):
        """Saves a file and reads it back. Returns the memory at the start, and its peak in each direction."""
        session, written, read = Cairn(url=url, token=token).session("file"), hashlib.sha256(), hashlib.sha256()
        with tempfile.TemporaryFile() as file:
            for seed in range(mebibytes):
                data = random.Random(seed).randbytes(MIB)
                written.update(data)
                file.write(data)
            before = reset_peak_memory()
            session.save({"file": file})
        going_in = peak_memory()
        reset_peak_memory()
        for chunk in session.stream("file"):
            read.update(chunk)
        if read.digest() != written.digest():
            raise AssertionError("The file came back changed")
        return {"before": before, "goingIn": going_in, "comingOut": peak_memory()}


def post_whole(client, history):
    body = json.dumps(history, ensure_ascii=False) if isinstance(history, list) else history
    client.post("/large", content=body).raise_for_status()


def milliseconds_of(work, *args):
    started = time.perf_counter()
    work(*args)
    return 1000 * (time.perf_counter() - started)


def peak_memory():
    """The process's resident bytes at their highest, as Linux reports them."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def reset_peak_memory():
    Path("/proc/self/clear_refs").write_text("5")
    return peak_memory()


if __name__ == "__main__":
    driver = Driver(sys.argv[1])
    for line in sys.stdin:
        command, options = json.loads(line)
        print(json.dumps(getattr(driver, command)(**options)), flush=True)
