"""The middleware in a real uvicorn, with its reports taken by a plain HTTP receiver."""

import socket
import threading

import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Route

from sidecar import instrument
from tests.instrument.conftest import TRACEPARENT
from tests.lab import free_port, request, wait_until

entered, release = threading.Event(), threading.Event()


def hold(_):
    entered.set()
    release.wait(60)
    return PlainTextResponse("late")


def stream(_):
    def tokens():
        yield "first"
        release.wait(60)

    return StreamingResponse(tokens())


def whole_then_slow(_):
    response = stream(_)
    response.headers["content-length"] = "5"
    return response


async def echo(request):
    body = await request.body()
    return PlainTextResponse(f"{len(body)} {hash(body)} {await request.is_disconnected()}")


async def refuse(_):
    return PlainTextResponse("no", 413)


async def notice(request):
    await request.body()
    entered.set()
    while (await request.receive())["type"] != "http.disconnect":
        pass
    if await request.is_disconnected():
        release.set()
    return PlainTextResponse("")


@pytest.fixture(scope="module")
def port():
    handlers = (hold, stream, whole_then_slow, echo, refuse, notice)
    routes = [Route(f"/{each.__name__}", each, methods=["GET", "POST"]) for each in handlers]
    app = Starlette(routes=routes, middleware=[Middleware(instrument.DisconnectMiddleware)])
    server = uvicorn.Server(uvicorn.Config(app, port=free_port(), log_level="warning"))
    thread = threading.Thread(target=server.run)
    thread.start()
    wait_until(lambda: server.started)
    yield server.config.port
    server.should_exit = True
    thread.join()


@pytest.fixture(autouse=True)
def _gates():
    entered.clear()
    release.clear()
    yield
    release.set()


def call(port, target, headers=""):
    caller = socket.create_connection(("127.0.0.1", port), timeout=60)
    head = f"POST {target} HTTP/1.1\r\nHost: x\r\nTraceparent: {TRACEPARENT}\r\n{headers}\r\n"
    caller.sendall(head.encode())
    return caller


def read_until(caller, text):
    seen = b""
    while text not in seen:
        seen += (more := caller.recv(4096))
        assert more
    return seen


def test_a_caller_who_leaves_is_reported_though_the_handler_never_listens(port, reports):
    with call(port, "/hold?key=hunter2") as caller:
        own_port = caller.getsockname()[1]
        assert entered.wait(60)
    (span,) = reports.wait_for(1)
    assert f"-{span.trace_id}-{span.parent_id}-" in TRACEPARENT
    assert span.attributes["sidecar.reason"] == "disconnect"
    assert span.attributes["url.path"] == "/hold"
    assert span.attributes["client.port"] == str(own_port)
    assert "http.response.status_code" not in span.attributes
    assert "hunter2" not in repr(span)


def test_a_stream_that_is_cut_keeps_the_status_that_was_sent(port, reports):
    with call(port, "/stream") as caller:
        read_until(caller, b"first")
    (span,) = reports.wait_for(1)
    assert span.attributes["sidecar.streaming"] == "True"
    assert span.attributes["http.response.status_code"] == "200"


def test_the_application_still_hears_of_the_disconnect(port, reports):
    with call(port, "/notice"):
        assert entered.wait(60)
    assert release.wait(60)
    assert len(reports.wait_for(1)) == 1


def test_healthy_requests_pass_unchanged_and_unreported(port, reports):
    body = bytes(range(256)) * 20_000
    assert request(port, "/echo", body).text == f"{len(body)} {hash(body)} False"
    with call(port, "/whole_then_slow") as caller:
        read_until(caller, b"first")
    with call(port, "/refuse", "Expect: 100-continue\r\nContent-Length: 9\r\n") as caller:
        assert read_until(caller, b"no").startswith(b"HTTP/1.1 413")
    assert request(port, "/echo", b"").status == 200
    assert reports.flushed() == []
