"""`sidecar demo`."""

import click

from sidecar.cli.demo.scenarios import SCENARIOS

_LIST = "\n".join(f"{name:<19} {scenario.story}" for name, scenario in SCENARIOS.items())


@click.command(epilog=f"NAME is one of these; the first is the default.\n\n\b\n{_LIST}")
@click.argument("name", type=click.Choice(list(SCENARIOS)), default="oom-kill", metavar="[NAME]")
@click.option("--keep", is_flag=True, help="Leave the server and the sidecar up, to explore.")
def demo(name: str, keep: bool) -> None:
    """Start a small real server, break it, and show the diagnosis."""
    from sidecar.cli.demo.play import play

    play(SCENARIOS[name], keep=keep)
