import logging
import pickle
import socket
import subprocess
import sys

import httpx
import pytest

from cairn_checkpoints import (
    BadRequestError,
    BadResponseError,
    Cairn,
    NetworkError,
    RateLimitedError,
    RequestTimeoutError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
)
from support import listen, refuse_connection


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ((404, {}, b"<h1>Not Found</h1>"), BadResponseError, "not by Cairn. Check the url"),
        ((404, {}, b'{"error": "no"}'), BadResponseError, "not by Cairn"),
        ((200, {}, b"<h1>Welcome</h1>"), BadResponseError, "is not Cairn's"),
        ((200, {}, b"{}"), BadResponseError, "is not Cairn's"),
        ((301, {"location": "/elsewhere"}, b""), BadResponseError, "redirects to /elsewhere"),
        ((503, {"cf-ray": "1"}, b"error code: 1102"), UnavailableError, "Cloudflare itself .* CPU time"),
        ((429, {"retry-after": "3600"}, b""), RateLimitedError, "status 429"),
    ],
)
def test_an_answer_that_is_not_cairns_never_passes_for_an_empty_session(connect, answer, error, message):
    with listen(lambda _: answer) as url, pytest.raises(error, match=message):
        connect(url=url, retries=0).session("run").load()


def test_a_wrong_token_or_path_is_an_error(connect, server):
    with pytest.raises(UnauthorizedError) as refused:
        connect(token="wrong").session("run").load()
    copy = pickle.loads(pickle.dumps(refused.value))
    assert (type(copy), copy.status, copy.request_id) == (UnauthorizedError, 401, refused.value.request_id)
    with pytest.raises(BadResponseError, match="no route"):
        connect(url=f"{server.url}/v1").session("run").load()


def test_a_server_that_is_down_or_silent_is_named(connect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        cairn = connect(url=f"127.0.0.1:{reserved.getsockname()[1]}").with_options(retries=0, timeout=0.05)
        with pytest.raises(NetworkError, match=r"GET http://127\.0\.0\.1:\d+/v1/sessions/run/latest failed"):
            cairn.session("run").load()
        reserved.listen()
        with pytest.raises(RequestTimeoutError):
            cairn.session("run").load()


def test_every_write_is_retried_under_one_key_and_the_retry_is_logged(cairn, caplog):
    cairn.wire.faults = [lambda send: (send(), httpx.Response(502))[1]]
    with caplog.at_level(logging.DEBUG, "cairn_checkpoints"):
        made = cairn.tokens.create(scopes=["read"], name="once")
    assert [token.id for token in cairn.tokens.list() if token.name == "once"] == [made.id]
    assert "Retry 1 of 5" in caplog.text
    assert made.token not in repr(made)


def test_the_environment_gives_the_url_the_token_and_the_proxy(server, token, monkeypatch):
    seen = []

    def proxy(request):
        seen.append(request.path)
        answer = httpx.get(request.path, headers=dict(request.headers), trust_env=False)
        return answer.status_code, {}, answer.content

    monkeypatch.setenv("CAIRN_URL", f"{server.url}/")
    monkeypatch.setenv("CAIRN_TOKEN", f"{token}\n")
    with listen(proxy) as url:
        monkeypatch.setenv("HTTP_PROXY", url)
        assert Cairn().usage().sessions == 0
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert Cairn().usage().sessions == 0
    assert seen == [f"{server.url}/v1/usage"]


@pytest.mark.parametrize("host", ["localhost", "cairn", "a.internal", "10.1.2.3", "[::1]", "[::ffff:192.168.0.1]"])
def test_a_token_may_go_over_plain_http_to_a_private_host(host):
    assert Cairn(url=f"http://{host}:8787", token="t").url == f"http://{host}:8787"


@pytest.mark.parametrize("host", ["example.com", "192.0.2.1", "3221225985", "[2001:db8::1]", "local.example.com"])
def test_a_token_goes_over_plain_http_to_no_other_host_unless_that_is_allowed(host, monkeypatch):
    with pytest.raises(BadRequestError, match="plain http would expose it"):
        Cairn(url=f"http://{host}", token="t")
    monkeypatch.setenv("CAIRN_ALLOW_HTTP", "1")
    assert Cairn(url=f"http://{host}", token="t").url == f"http://{host}"


@pytest.mark.parametrize("url", ["", "ftp://host", "/path", "http://", "http://host:port", "not a url"])
def test_a_url_that_cannot_be_used_is_refused_at_once(url):
    with pytest.raises(BadRequestError, match="not an http or https address"):
        Cairn(url=url)


def test_names_and_filters_that_would_reach_other_data_are_not_sent(cairn):
    for error, call in [
        (BadRequestError, lambda: cairn.sessions.delete("..")),
        (BadRequestError, lambda: cairn.sessions.delete("run", namespace="side")),
        (BadRequestError, lambda: cairn.checkpoints.list(session=None)),
        (BadRequestError, lambda: cairn.tokens.create(scopes=["read"], session=None)),
        (TypeError, lambda: cairn.sessions.put("run", dry_run=True)),
        (TooLargeError, lambda: cairn.sessions.list(metadata={"a": "é" * 9000}).first()),
    ]:
        with pytest.raises(error):
            call()
    assert cairn.wire.traffic == []


def test_importing_the_sdk_loads_no_framework():
    program = "import sys, cairn_checkpoints; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "httpx" in loaded
    assert not {"langgraph", "langchain_core", "pydantic", "agents", "claude_agent_sdk"} & set(loaded)


def test_on_request_hears_of_each_attempt_and_cannot_fail_it(connect):
    events = []
    cairn = connect(on_request=lambda event: (events.append(event), 1 / 0))
    cairn.wire.faults = [refuse_connection]
    cairn.sessions.put("sessions", agent="me")
    assert [(event.route, event.attempt, event.status, type(event.error)) for event in events] == [
        ("/v1/sessions/{session}", 1, 0, NetworkError),
        ("/v1/sessions/{session}", 2, 200, type(None)),
    ]
    assert (events[1].sent_bytes, events[1].received_bytes) == (14, cairn.wire.traffic[1].received)
    assert events[1].request_id
