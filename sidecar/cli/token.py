from typing import Any

import click

from sidecar.cli.client import Client, client_options
from sidecar.cli.options import to_options
from sidecar.config import Problem


@click.command()
@client_options
def token(url: str | None, **values: Any) -> None:
    """Print the token that the sidecar asks for beyond loopback."""
    found = Client.connect(url, to_options(values)).token
    if found is None:
        raise Problem(
            "there is no token here: the sidecar makes one when it listens beyond loopback. "
            "Give the --state-dir or --listen that it runs with"
        )
    click.echo(found)
