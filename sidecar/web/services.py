"""What routes are given."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from sidecar.capture.capturer import Capturer
from sidecar.engine.board import Board
from sidecar.sources.base import Context
from sidecar.sources.otlp import SpanSource
from sidecar.store.store import Store
from sidecar.web.access import Access


@dataclass(frozen=True, slots=True, kw_only=True)
class Services:
    board: Board
    context: Context
    access: Access
    spans: SpanSource
    store: Store
    capturer: Capturer


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Given = Annotated[Services, Depends(_services)]
