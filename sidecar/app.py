"""The only place that wires sources, the engine and the outputs together."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sidecar.config import Options
from sidecar.engine.board import Board
from sidecar.export.console import Console
from sidecar.model.fact import Policy
from sidecar.servers import profiles
from sidecar.sources.base import Context, Source
from sidecar.sources.cgroup import CgroupSource
from sidecar.sources.loop import Loop
from sidecar.sources.processes import ProcessSource

# In the order that they are sampled: the process source finds the server for the rest.
SOURCES: tuple[Callable[[Context], Source], ...] = (
    ProcessSource,
    CgroupSource,
)


@dataclass(frozen=True, slots=True)
class Watcher:
    board: Board
    loop: Loop
    resources: ExitStack  # closed after the last facts have been judged


@contextmanager
def watching(options: Options, *, lasting: bool = True) -> Iterator[Watcher]:
    """Watches on a thread of its own. A brief look is not `lasting`, and stores nothing."""
    board, loop = Board(profiles()), Loop(options, profiles())
    loop.emit(
        Policy(
            time=loop.now(),
            hold=options.hold,
            hang_after=options.hang_after,
            cpu_quota=options.cpu_quota,
            ignore=options.ignore,
        )
    )
    with ExitStack() as resources:
        watcher = Watcher(board, loop, resources)
        resources.callback(Console(board).close)
        sources = [source(loop) for source in SOURCES]
        thread = threading.Thread(
            target=loop.run, args=(sources, board.advance), name="watch", daemon=True
        )
        thread.start()
        resources.callback(thread.join, 10)
        resources.callback(loop.stop)
        loop.sampled.wait(10)
        yield watcher


def watch(options: Options) -> None:
    """Watches and serves HTTP until SIGTERM or SIGINT."""
    from sidecar.web import server
    from sidecar.web.access import Access
    from sidecar.web.api import create_app
    from sidecar.web.services import Services

    with server.bind(options.listen) as listener:
        access = Access.from_options(options)
        with watching(options) as watcher:
            services = Services(board=watcher.board, context=watcher.loop, access=access)
            server.serve(create_app(services), listener)
