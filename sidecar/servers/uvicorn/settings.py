"""uvicorn's present settings, from its command line or from the script's `uvicorn.run(...)`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sidecar.model.advice import Trap
from sidecar.model.options import Option, is_on, read_options
from sidecar.model.profile import Process, program
from sidecar.model.settings import Means, Setting
from sidecar.servers.source_code import Code, last_name
from sidecar.servers.traps import given_in_milliseconds, set_to_no_effect

_OPTIONS = (
    Option("--workers", "1", env=("WEB_CONCURRENCY",), means=Means.WORKERS),
    Option("--reload", "false", switch=True, means=Means.RECYCLE),
    Option("--limit-max-requests", "unset", means=Means.RECYCLE),
    Option("--limit-concurrency", "unset", means=Means.CONCURRENCY),
    Option("--backlog", "2048"),
    Option("--timeout-keep-alive", "5", means=Means.KEEP_ALIVE),
    Option("--timeout-graceful-shutdown", "unset", means=Means.DRAIN),
    Option("--timeout-worker-healthcheck", "5", means=Means.WORKER_TIMEOUT),
)


def _keyword(option: Option) -> str:
    return option.name[2:].replace("-", "_")


_WITH_VARIABLES = tuple(
    replace(option, env=(f"UVICORN_{_keyword(option).upper()}", *option.env)) for option in _OPTIONS
)


def settings(main: Process, workers: Mapping[str, Process]) -> Iterator[Setting]:
    """Nothing for a server that embeds uvicorn: it passes values of its own, which we cannot see."""
    by_command = program(main.argv) == "uvicorn"
    found = {
        setting.name: setting
        for setting in (read_options(main, _WITH_VARIABLES) if by_command else _in_script(main))
    }
    count = found.get("--workers")
    if count and is_on(found["--reload"].value) and (count.number or 1) > 1:
        ignored = f"{count.value} in {count.origin}"
        found[count.name] = replace(count, value="1", number=1, origin="--reload", ignored=ignored)
    yield from found.values()


def _in_script(main: Process) -> Iterator[Setting]:
    script = next((word for word in main.argv if word.endswith(".py")), None)
    code = Code.read(main, script or program(main.argv).replace(".", "/") + ".py")
    if code is None:
        return
    for call in code.calls("run", "Config"):
        if last_name(getattr(call.func, "value", call.func)) == "uvicorn":
            for option in _OPTIONS:
                given = code.argument(call, _keyword(option))
                yield from option.settle(given, option.in_environment(code.environ))
            return


def _refuses_everything(setting: Setting) -> str | None:
    if setting.number != 1:
        return None
    return "--limit-concurrency counts the caller's own connection, so at 1 every request gets 503."


TRAPS = (
    given_in_milliseconds("--timeout-keep-alive"),
    given_in_milliseconds("--timeout-graceful-shutdown"),
    set_to_no_effect("--workers", "Remove --reload, which is for development and runs one worker."),
    Trap(
        "--limit-concurrency", _refuses_everything, "Set it above the number of open connections."
    ),
)
