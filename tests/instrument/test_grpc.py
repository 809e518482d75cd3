"""Both interceptors, in real grpcio servers."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

from sidecar import instrument
from tests.instrument.conftest import TRACEPARENT
from tests.lab import wait_until

METADATA = [("traceparent", TRACEPARENT)]
entered = threading.Event()


def service(unary, stream, chat):
    methods = {
        "Unary": grpc.unary_unary_rpc_method_handler(unary),
        "Stream": grpc.unary_stream_rpc_method_handler(stream),
        "Chat": grpc.stream_stream_rpc_method_handler(chat),
    }
    return [grpc.method_handlers_generic_handler("lab.Model", methods)]


@contextmanager
def sync_server():
    def unary(request, context):
        entered.set()
        if request == b"abort":
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no")
        if request == b"hold":
            wait_until(lambda: not context.is_active())
        return request

    def stream(request, context):
        yield b"first"
        yield unary(request, context)

    def chat(requests, context):
        yield from requests

    with ThreadPoolExecutor(4) as pool:
        server = grpc.server(pool, service(unary, stream, chat), [instrument.grpc_interceptor()])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        yield port
        server.stop(None).wait()


@contextmanager
def aio_server():
    async def unary(request, context):
        entered.set()
        if request == b"abort":
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no")
        if request == b"hold":
            await asyncio.sleep(60)
        return request

    async def stream(request, context):
        yield b"first"
        yield await unary(request, context)

    async def chat(requests, context):
        async for request in requests:
            await context.write(request)

    async def start():
        interceptors = [instrument.grpc_aio_interceptor()]
        server = grpc.aio.server(handlers=service(unary, stream, chat), interceptors=interceptors)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        return server, port

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    server, port = asyncio.run_coroutine_threadsafe(start(), loop).result()
    yield port
    asyncio.run_coroutine_threadsafe(server.stop(None), loop).result()
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture(scope="module", params=[sync_server, aio_server])
def channel(request):
    options = [("grpc.enable_http_proxy", 0)]
    with request.param() as port, grpc.insecure_channel(f"127.0.0.1:{port}", options) as opened:
        grpc.channel_ready_future(opened).result(60)
        yield opened


def test_a_deadline_is_one_report_in_the_callers_trace(channel, reports):
    with pytest.raises(grpc.RpcError):
        channel.unary_unary("/lab.Model/Unary")(b"hold", timeout=1.5, metadata=METADATA)
    (span,) = reports.wait_for(1)
    assert f"-{span.trace_id}-{span.parent_id}-" in TRACEPARENT
    assert span.attributes["sidecar.reason"] == "deadline"
    assert span.attributes["rpc.method"] == "lab.Model/Unary"
    assert span.attributes["client.address"] == "127.0.0.1"


@pytest.mark.parametrize("timeout", [None, 600])
def test_a_cancelled_stream_is_one_report(channel, reports, timeout):
    entered.clear()
    replies = channel.unary_stream("/lab.Model/Stream")(b"hold", timeout=timeout)
    assert next(replies) == b"first"
    assert entered.wait(60)
    replies.cancel()
    (span,) = reports.wait_for(1)
    assert span.attributes["sidecar.reason"] == "cancel"
    assert span.attributes["sidecar.streaming"] == "True"


def test_calls_that_are_answered_pass_unchanged_and_unreported(channel, reports):
    for _ in range(20):
        assert channel.unary_unary("/lab.Model/Unary")(b"x", timeout=60) == b"x"
        assert list(channel.unary_stream("/lab.Model/Stream")(b"x")) == [b"first", b"x"]
        assert list(channel.stream_stream("/lab.Model/Chat")(iter([b"a", b"b"]))) == [b"a", b"b"]
    for method, code in (("Unary", "INVALID_ARGUMENT"), ("Missing", "UNIMPLEMENTED")):
        with pytest.raises(grpc.RpcError) as refused:
            channel.unary_unary(f"/lab.Model/{method}")(b"abort")
        assert refused.value.code().name == code
    with pytest.raises(grpc.RpcError):
        list(channel.unary_stream("/lab.Model/Stream")(b"abort"))
    assert reports.flushed() == []
