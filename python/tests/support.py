"""What the tests share: the real Worker, clients whose traffic is recorded, and data."""

import asyncio
import hashlib
import inspect
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from cairn_checkpoints import AsyncPages, Cairn

ROOT = Path(__file__).parents[2]
ADMIN_TOKEN = "the-admin-token-of-the-python-tests"
TLS = httpx.create_ssl_context()


def noise(size, seed=""):
    """Bytes that do not compress, the same for the same seed."""
    return hashlib.shake_128(str(seed).encode()).digest(size)


def text(size, seed=""):
    return noise(size // 2, seed).hex()


def messages(count, start=0):
    return [{"role": "user", "content": text(1000, index)} for index in range(start, start + count)]


def vectors(name):
    return json.loads((ROOT / "test" / "vectors" / f"{name}.json").read_text(encoding="utf-8"))


class Server:
    def __init__(self, url):
        self.url = url
        self.admin = Cairn(url=url, token=ADMIN_TOKEN).admin

    def new_token(self):
        return self.admin.owners.create(os.urandom(8).hex()).token

    def sweep(self):
        while self.admin.sweep()["more"]:
            pass


@contextmanager
def serve(folder):
    """Runs `cairn serve` on a free port."""
    command = ["node", ROOT / "dist" / "cli.js", "serve", "--json", "--port", "0", "--data", folder / "data"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "CAIRN_ADMIN_TOKEN": ADMIN_TOKEN}
    environment["CLOUDFLARE_CF_FETCH_ENABLED"] = "false"
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env=environment, cwd=folder, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            started = process.stdout.readline()
            assert started, (folder / "log").read_text()
            yield Server(json.loads(started)["url"])
        finally:
            process.terminate()


@dataclass
class Exchange:
    method: str
    path: str
    body: bytes
    headers: httpx.Headers
    status: int = 0
    received: int = 0


class Wire(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """Carries requests to the real server, and records them. `faults` stand in the way of the next ones."""

    def __init__(self):
        self.traffic = []
        self.faults = []
        self.inner = httpx.HTTPTransport(verify=TLS)

    @property
    def sent(self):
        return sum(len(exchange.body) for exchange in self.traffic)

    def handle_request(self, request):
        exchange = Exchange(request.method, request.url.path, request.read(), request.headers)
        self.traffic.append(exchange)

        def send():
            response = self.inner.handle_request(request)
            body = b"".join(response.iter_raw())
            exchange.status, exchange.received = response.status_code, len(body)
            return httpx.Response(response.status_code, headers=response.headers, stream=httpx.ByteStream(body))

        return self.faults.pop(0)(send) if self.faults else send()

    async def handle_async_request(self, request):
        return await asyncio.to_thread(self.handle_request, request)


def passes(send):
    return send()


def refuse_connection(send):
    raise httpx.ConnectError("Connection refused")


def lose_answer(send):
    send()
    raise httpx.ReadError("Connection reset by peer")


def replace_body(change):
    """A fault that gives `change(body)` in place of an answer's body, with the headers as they were."""

    def fault(send):
        response = send()
        stream = httpx.ByteStream(change(response.read()))
        return httpx.Response(response.status_code, headers=response.headers, stream=stream)

    return fault


class Awaited:
    """Lets a test call an async object as it calls the sync one, so that every test runs on both."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if inspect.ismethod(member):
            return lambda *args, **kwargs: self._result(member(*args, **kwargs))
        return self._result(member)

    def __iter__(self):
        items = aiter(self._target)
        while (item := self._loop.run_until_complete(anext(items, None))) is not None:
            yield item

    def _result(self, value):
        if inspect.iscoroutine(value):
            return self._loop.run_until_complete(value)
        if inspect.isasyncgen(value) or isinstance(value, AsyncPages) or type(value).__name__.startswith("Async"):
            return Awaited(value, self._loop)
        return value


@contextmanager
def listen(answer):
    """An HTTP server on loopback. `answer(request)` gives the status, the headers and the body."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {**headers, "content-length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
