"""The lab's ASGI app, behind the middleware of an installed `sidecar.instrument`."""

from asgi import app

from sidecar import instrument

app.add_middleware(instrument.DisconnectMiddleware)
