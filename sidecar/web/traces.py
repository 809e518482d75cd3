"""POST /v1/traces, for the server's own spans, and GET /requests."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi import Request as Incoming
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from sidecar.export.spans.blame import finding_of
from sidecar.model.findings import Finding, date_of
from sidecar.model.spans import with_inside_views
from sidecar.model.traffic import Outcome, Request
from sidecar.sources.otlp.refusal import MAX_BODY_BYTES, Malformed, Refusal, TooLarge, Unsupported
from sidecar.web.services import Given

PROTOBUF, JSON = "application/x-protobuf", "application/json"
UPLOAD_SECONDS = 10.0  # an exporter's own default time-out

router = APIRouter()
_uploads = asyncio.Semaphore(4)  # with the size limit, this bounds the memory


@dataclass(frozen=True, slots=True, kw_only=True)
class RecentRequest:
    started: datetime | None
    ended: datetime | None
    seconds: float
    protocol: str
    method: str | None
    route: str | None
    outcome: Outcome
    reason: str | None
    status: int | None
    deadline: float | None
    streaming: bool
    peer: str | None
    source: str
    trace_id: str | None
    finding_id: str | None


@dataclass(frozen=True, slots=True)
class RecentRequests:
    requests: list[RecentRequest]


@router.get("/requests")
async def requests(
    services: Given, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> RecentRequests:
    """Abandoned and failed requests, the latest first: what the spans say, with no collector."""
    with services.board.read() as engine:
        latest = with_inside_views(engine.timeline.all(Request)[-limit:], engine.timeline)
        findings = [incident.finding for incident in engine.incidents]
    return RecentRequests([_recent(each, finding_of(each, findings)) for each in reversed(latest)])


@router.post("/v1/traces", responses={status: {} for status in (400, 413, 415, 503)})
async def traces(incoming: Incoming, services: Given) -> Response:
    """OTLP/HTTP, in protobuf or JSON. Error spans become evidence; no span is kept or passed on."""
    media = incoming.headers.get("content-type", "").partition(";")[0].strip().lower()
    encoding = incoming.headers.get("content-encoding", "").strip().lower() or "identity"
    try:
        if media not in (PROTOBUF, JSON) or encoding not in ("identity", "gzip", "deflate"):
            raise Unsupported(f"send {PROTOBUF} or {JSON}, plain or in gzip")
        async with asyncio.timeout(UPLOAD_SECONDS), _uploads:
            body = await _body(incoming)
            await run_in_threadpool(
                services.spans.take, body, is_json=media == JSON, compressed=encoding != "identity"
            )
    except Refusal as refusal:
        return _status(refusal.status, str(refusal), media)
    except TimeoutError:
        return _status(503, "the body took too long, or too many came at once: try again", media)
    return Response(b"{}" if media == JSON else b"", media_type=media)


async def _body(incoming: Incoming) -> bytes:
    if int(incoming.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise TooLarge
    body = bytearray()
    try:
        async for chunk in incoming.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise TooLarge
    except ClientDisconnect:
        raise Malformed("the body was cut short") from None
    return bytes(body)


def _status(status: int, message: str, media: str) -> Response:
    """OTLP's form of an error: a `google.rpc.Status`, encoded as the request was."""
    if media != PROTOBUF:
        return JSONResponse({"message": message}, status)
    from google.rpc.status_pb2 import Status

    return Response(Status(message=message).SerializeToString(), status, media_type=PROTOBUF)


def _recent(request: Request, finding: Finding | None) -> RecentRequest:
    return RecentRequest(
        started=date_of(request.started),
        ended=date_of(request.time),
        seconds=round(request.seconds, 3),
        protocol=request.protocol,
        method=request.method,
        route=request.route,
        outcome=request.outcome,
        reason=request.reason,
        status=request.status,
        deadline=request.deadline,
        streaming=request.streaming,
        peer=request.peer,
        source=request.source,
        trace_id=request.traceparent and request.traceparent.split("-")[1],
        finding_id=finding.id if finding else None,
    )
