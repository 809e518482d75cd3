import os
import sys
from pathlib import Path
from typing import Any, NoReturn

import click

import sidecar
from sidecar.cli.options import require_watchable, to_options, watching_options


@click.command(context_settings={"allow_interspersed_args": False})
@watching_options
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
def run(command: tuple[str, ...], **values: Any) -> None:
    """Start a server and watch it.

    Its output, signals, terminal and exit status pass through, so this can be a container's entry
    point. If the server dies, the diagnosis is printed first.
    """
    require_watchable(to_options(values))
    from sidecar.model.profile import program

    options = [word for word in sys.argv[2 : -len(command)] if word != "--"]
    become_relay([*options, f"--child-name={program(command)}"], command)


def become_relay(options: list[str], command: tuple[str, ...] = ()) -> NoReturn:
    """A new interpreter in this process, which holds a tenth of the watcher's memory."""
    from sidecar.linux.relay import original_environment

    python = [sys.executable, *_isolation(), "-m"]
    watcher = [*python, "sidecar", "watcher", *options]
    words = [*python, "sidecar.relay", str(len(watcher)), *watcher, *command]
    os.execve(sys.executable, words, original_environment())


def _isolation() -> list[str]:
    """PYTHONPATH and the working folder are the server's, unless they are how we were found."""
    home = Path(sidecar.__file__).resolve().parents[1]
    entries = [Path(each).resolve() for each in os.environ.get("PYTHONPATH", "").split(":") if each]
    return ["-E"] * (bool(entries) and home not in entries) + ["-P"] * (home != Path.cwd())
