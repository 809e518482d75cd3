"""Arguments: how many words the watcher's command has, those words, then the server's, if any."""

import os
import sys

from sidecar.relay import signals
from sidecar.relay.serve import serve
from sidecar.relay.supervise import supervise


def main(count: str, *words: str) -> int:
    signals.block()
    # A closed standard descriptor would be handed out again as one of our pipes.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    watch, command = list(words[: int(count)]), list(words[int(count) :])
    return serve(command, watch) if command else supervise(watch)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
