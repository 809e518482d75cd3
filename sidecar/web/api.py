"""Assembles the routes."""

from importlib.metadata import version

from fastapi import FastAPI

from sidecar.web import diagnosis, health, processes
from sidecar.web.access import Guard
from sidecar.web.services import Services

ROUTERS = (
    diagnosis.router,
    processes.router,
)


def create_app(services: Services) -> FastAPI:
    # FastAPI's own documentation pages load from a CDN, so only /openapi.json is served.
    app = FastAPI(
        title="model-sidecar", version=version("model-sidecar"), docs_url=None, redoc_url=None
    )
    app.state.services = services
    app.include_router(health.router(services))
    for router in ROUTERS:
        app.include_router(router)
    app.add_middleware(Guard, access=services.access)
    return app
