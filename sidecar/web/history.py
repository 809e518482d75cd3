"""`?since=`, which reaches from the engine's memory into the store."""

from dataclasses import replace
from typing import Annotated

from fastapi import HTTPException, Query

from sidecar.config import parse_duration
from sidecar.model.findings import Diagnosis, Finding
from sidecar.store.store import StoreBusy
from sidecar.store.tables import Tables
from sidecar.web.services import Services

MAX_STORED = 100  # in one diagnosis; /incidents pages through the rest

Since = Annotated[str, Query(description="How far back, such as 90s or 24h")]


def start_of(since: str, services: Services) -> float:
    try:
        return services.context.now() - parse_duration(since)
    except ValueError as error:
        raise HTTPException(400, f"since: {error}") from error


def with_stored(diagnosis: Diagnosis, services: Services, start: float) -> Diagnosis:
    """Adds what earlier runs found since `start`. It may wait for the disk."""
    shown = {each.id for each in diagnosis.findings}

    def others(tables: Tables) -> tuple[list[Finding], bool]:
        ids = tables.active_since(start, MAX_STORED + 1)
        stored = (tables.incident(key) for key in ids[:MAX_STORED] if key not in shown)
        return [each.finding for each in stored if each], len(ids) > MAX_STORED

    try:
        older, more = services.store.read(others)
    except StoreBusy as error:
        return replace(diagnosis, notes=(*diagnosis.notes, f"Older findings are missing: {error}."))
    cut = f"Only the latest {MAX_STORED} findings are shown: /incidents has the rest."
    return replace(
        diagnosis,
        findings=(*diagnosis.findings, *(replace(each, active=False) for each in older)),
        notes=(*diagnosis.notes, cut) if more else diagnosis.notes,
    )
