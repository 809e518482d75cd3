from typing import Any

import click

from sidecar.cli.options import pid_option, require_watchable, to_options, watching_options


@click.command()
@pid_option
@watching_options
def watch(**values: Any) -> None:
    """Watch a running server.

    Finds the server by itself, waits for it, and follows it across restarts. Each option is also a
    variable, such as SIDECAR_HANG_AFTER. A duration is seconds, or has a unit, as in 30s or 5m.
    """
    options = to_options(values)
    require_watchable(options)
    from sidecar import app

    app.watch(options)
