"""An agent loop on Cairn's HTTP API, with nothing but Python's standard library.

Stop it at any moment and run it again: it goes on where it was.

    CAIRN_TOKEN=... python3 examples/plain_http.py
"""

from __future__ import annotations

import json
import os
import random
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid

URL = os.environ.get("CAIRN_URL", "http://127.0.0.1:8787").rstrip("/")
TOKEN = os.environ["CAIRN_TOKEN"]
SESSION = os.environ.get("CAIRN_SESSION", "python-example")
SESSION_PATH = "/v1/sessions/" + urllib.parse.quote(SESSION, safe="")
ATTEMPTS = 6


class CairnError(Exception):
    def __init__(self, response: urllib.error.HTTPError) -> None:
        body = response.read().decode(errors="replace")
        try:
            error = json.loads(body)["error"]
            error = {"code": error["code"], "message": error["message"]}
        except (ValueError, KeyError, TypeError):
            # Never NOT_FOUND: a wrong address must not look like a session with nothing saved.
            sender = "Cloudflare itself" if "cf-ray" in response.headers else "something other than Cairn"
            error = {"code": "BAD_RESPONSE", "message": f"{sender} answered with {response.code}: {body[:200]!r}"}
        super().__init__(f"{error['code']}: {error['message']}")
        self.code = error["code"]


def call(method: str, path: str, body: dict | None = None) -> bytes:
    """Sends a request. Every attempt has the same Idempotency-Key, so a save whose answer was lost lands once."""
    # Cloudflare answers urllib's default User-Agent with 403.
    headers = {"Authorization": f"Bearer {TOKEN}", "User-Agent": "cairn-example"}
    data = None
    if body is not None:
        headers.update({"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())})
        data = json.dumps(body).encode()
    request = urllib.request.Request(URL + path, data, headers, method=method)

    attempt = 0
    while True:
        attempt += 1
        wait = random.uniform(0, 0.25 * 2**attempt)
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            if attempt == ATTEMPTS or (error.code < 500 and error.code != 429):
                raise CairnError(error) from None
            wait += float(error.headers.get("Retry-After", 0))
        except OSError:
            if attempt == ATTEMPTS:
                raise
        time.sleep(wait)


def line(message: dict) -> str:
    return json.dumps(message) + "\n"


def model(history: list[dict]) -> dict:
    """Stands in for a model: it takes its time, and gives the next number of the Collatz sequence."""
    time.sleep(float(os.environ.get("STEP_MS", 500)) / 1000)
    number = history[-1]["content"]
    return {"role": "assistant", "content": number // 2 if number % 2 == 0 else 3 * number + 1}


def start() -> tuple[dict, list[dict]]:
    """The session's head and its history, or a first checkpoint if there is none."""
    try:
        head = json.loads(call("GET", SESSION_PATH + "/latest"))
    except CairnError as error:
        if error.code != "NOT_FOUND":
            raise
        print(f"starting afresh: {error}", flush=True)
        question = {"role": "user", "content": 9}
        first = {"session": SESSION, "step": 0, "expectedHead": None, "parts": {"history": {"text": line(question)}}}
        return json.loads(call("POST", "/v1/checkpoints", first)), [question]

    print(f"resuming after step {head['step']}", flush=True)
    lines = call("GET", f"/v1/checkpoints/{head['id']}/parts/history").splitlines()
    return head, [json.loads(text) for text in lines]


def main() -> None:
    head, history = start()
    while history[-1]["content"] != 1:
        history.append(model(history))
        # Only the new line travels. expectedHead stops this process if another one has taken over the session.
        save = {
            "session": SESSION,
            "step": head["step"] + 1,
            "expectedHead": head["id"],
            "parts": {"history": {"text": line(history[-1]), "append": True}},
        }
        head = json.loads(call("POST", "/v1/checkpoints", save))
        print(f"saved step {head['step']}", flush=True)

    print("result:", *(message["content"] for message in history))
    call("DELETE", SESSION_PATH)


if __name__ == "__main__":
    main()
