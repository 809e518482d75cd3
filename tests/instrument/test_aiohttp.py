"""Calls to an upstream, beside tracing that the server already has."""

import ast
import asyncio
from pathlib import Path

import aiohttp
import pytest
from opentelemetry import trace
from opentelemetry.instrumentation.aiohttp_client import create_trace_config
from opentelemetry.sdk.trace import TracerProvider

from sidecar import instrument
from tests.lab import free_port
from tests.lab.receiver import receiver


@pytest.fixture(autouse=True)
def _traced(monkeypatch):
    monkeypatch.setattr(aiohttp.ClientSession, "__init__", aiohttp.ClientSession.__init__)
    instrument.trace_aiohttp_calls.cache_clear()
    instrument.trace_aiohttp_calls()
    instrument.trace_aiohttp_calls()


async def call_one_that_hangs_up():
    async def hang_up(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        async with aiohttp.ClientSession() as session:
            with pytest.raises(aiohttp.ServerDisconnectedError):
                await session.post(f"http://127.0.0.1:{port}/score?key=hunter2")


def test_a_failed_call_is_one_report_with_its_exception(reports):
    asyncio.run(call_one_that_hangs_up())
    (span,) = reports.flushed()
    assert span.exceptions[0]["exception.type"].endswith("ServerDisconnectedError")
    assert "hunter2" not in repr(span.attributes)


def test_a_sidecar_that_is_away_is_not_noticed(monkeypatch, caplog):
    monkeypatch.setenv("SIDECAR_URL", f"http://127.0.0.1:{free_port()}")
    asyncio.run(call_one_that_hangs_up())
    instrument._provider().force_flush()
    assert caplog.records == []


def test_the_servers_own_tracing_is_left_as_it_was(reports):
    provider, own = TracerProvider(), []
    config = create_trace_config(
        tracer_provider=provider, request_hook=lambda span, _: own.append(span)
    )

    async def calls(url):
        async with aiohttp.ClientSession() as plain:
            await plain.post(url, data=b"x")
        with provider.get_tracer("server").start_as_current_span("request") as current:
            async with aiohttp.ClientSession(trace_configs=[config]) as traced:
                await traced.post(url, data=b"x")
            assert trace.get_current_span() is current

    with receiver() as upstream:
        asyncio.run(calls(upstream.url))
    assert "traceparent" not in upstream.posts[0].headers
    assert f"-{own[0].context.span_id:016x}-" in upstream.posts[1].headers["traceparent"]
    assert reports.flushed() == []


def test_the_file_stands_alone_on_python_38():
    tree = ast.parse(Path(instrument.__file__).read_text(), feature_version=(3, 8))
    modules = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert not [name for name in modules if name.startswith("sidecar")]
