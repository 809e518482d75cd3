"""GET /incidents, /incidents/{id} and /bundle."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import Response

from sidecar.model.findings import Diagnosis, Finding, date_of
from sidecar.model.incident import REPEAT_SECONDS, Incident
from sidecar.model.stacks import StackDump
from sidecar.report import markdown
from sidecar.store.bundle import Contents, write_bundle
from sidecar.store.tables import PackedScene, Tables
from sidecar.web.history import Since, start_of, with_stored
from sidecar.web.services import Given, Services

router = APIRouter()


@dataclass(frozen=True, slots=True)
class IncidentPage:
    incidents: list[Finding]
    next: str | None  # pass it as `before`; None on the last page


@router.get("/incidents")
def incidents(
    services: Given,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    before: Annotated[str, Query(description="The `next` of the page before")] = "",
    kind: str = "",
    worker: Annotated[str, Query(description="A worker, which stands for its whole pool")] = "",
) -> IncidentPage:
    """Every stored incident, the newest first."""
    found = services.store.read(lambda tables: tables.page(limit + 1, before, kind, worker))
    findings = [each.finding for each in found[:limit]]
    return IncidentPage(findings, findings[-1].id if len(found) > limit else None)


@router.get("/incidents/{incident_id}", responses={404: {"description": "Not stored"}})
def incident(services: Given, incident_id: str) -> Finding:
    """One incident. If another has absorbed it, `merged_into` names that one."""
    return _required(services, incident_id).finding


@router.get(
    "/bundle",
    response_class=Response,
    responses={
        200: {"content": {"application/zip": {}}},
        400: {"description": "`since` is not a duration"},
        404: {"description": "The incident is not stored"},
    },
)
def bundle(
    services: Given,
    since: Since = "24h",
    incident: Annotated[str, Query(description="One to include, however old")] = "",
) -> Response:
    """One file to attach to a bug report. `sidecar explain` replays it."""
    asked = [_required(services, incident)] if incident else []
    # The rules look this far back, so the replay must know every incident in that time.
    start = min(start_of(since, services), services.context.now() - REPEAT_SECONDS)
    with services.board.read() as engine:
        diagnosis, timeline = engine.diagnosis(start), engine.timeline.copy()
        held = {each.finding.id: replace(each) for each in engine.incidents}
    diagnosis = _including(with_stored(diagnosis, services, start), asked)

    def gather(tables: Tables) -> tuple[list[tuple[Incident, PackedScene | None]], list[StackDump]]:
        saved = (held.get(each.id) or tables.incident(each.id) for each in diagnosis.findings)
        cited = (tables.dump(key) for each in diagnosis.findings for key in each.dumps)
        dumps = {each.id: each for each in (*cited, *timeline.present(StackDump)) if each}
        return tables.with_scenes([each for each in saved if each]), list(dumps.values())

    saved, dumps = services.store.read(gather, flush=True)
    contents = Contents(
        diagnosis=diagnosis,
        report=markdown.render(diagnosis),
        options=services.context.options,
        timeline=timeline,
        incidents=saved,
        dumps=dumps,
    )
    name = f"sidecar-{date_of(timeline.now):%Y%m%d-%H%M%S}.zip"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(write_bundle(contents), media_type="application/zip", headers=headers)


def find_incident(services: Services, incident_id: str) -> Incident | None:
    with services.board.read() as engine:
        held = engine.incidents.copy_of(incident_id)
    return held or services.store.read(lambda tables: tables.incident(incident_id))


def _required(services: Services, incident_id: str) -> Incident:
    if found := find_incident(services, incident_id):
        return found
    raise HTTPException(404, "No such incident is stored: /incidents lists those that are.")


def _including(diagnosis: Diagnosis, asked: list[Incident]) -> Diagnosis:
    shown = {each.id for each in diagnosis.findings}
    more = [each.finding for each in asked if each.finding.id not in shown]
    return replace(diagnosis, findings=(*diagnosis.findings, *more))
