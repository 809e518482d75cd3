"""Pinned environments and programs, built on first use into a cache that checkouts share.

`python -m tests.lab.envs NAME...` builds some ahead of time.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab.needs import missing, needs

ROOT = Path(__file__).resolve().parents[2]
PINS = Path(__file__).with_name("pins")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "model-sidecar")
# The pins of 2023 have no wheels for later Pythons.
SERVER_PYTHON = "3.11"
# Its thread starts now, so it keeps the machine's network when a test enters a private one.
_ONLINE = ThreadPoolExecutor(1)
_ONLINE.submit(int).result()


def cached(name: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, once for each `recipe`, however many tests ask at once."""
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    done = folder / ".built"
    if not done.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                build(folder)
                done.touch()
    return folder


def uv() -> str:
    found = shutil.which("uv", path=f"{ROOT}/.tools/bin{os.pathsep}{os.environ['PATH']}")
    return found or missing("needs uv, which `make test` installs")


def environment(name: str, pins: Path | None = None) -> Path:
    """A virtual environment holding exactly `pins` (by default `pins/NAME.txt`)."""
    pins = pins or PINS / f"{name}.txt"

    def build(folder: Path) -> None:
        python = sys.executable if sys.version.startswith(SERVER_PYTHON) else SERVER_PYTHON
        install([uv(), "venv", "-q", "--no-project", "--python", python, folder])
        options = ["--no-deps", "--compile-bytecode", "--python", folder / "bin/python"]
        install([uv(), "pip", "install", "-q", *options, "-r", pins])

    return cached(name, pins.read_text(), build)


def conda_program(package: str, program: str | None = None) -> Path:
    """A program from conda-forge, such as `k6` or `docker-compose=2.29`."""
    name = package.partition("=")[0]

    def build(folder: Path) -> None:
        needs("micromamba")
        install(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", package])

    return cached(f"conda-{name}", package, build) / "bin" / (program or name)


def install(command: list) -> None:
    options = {"capture_output": True, "text": True, "check": False}
    result = _ONLINE.submit(subprocess.run, command, **options).result()
    if result.returncode:
        missing(f"`{' '.join(map(str, command))}` failed: {result.stderr.strip()[-1000:]}")


if __name__ == "__main__":
    for wanted in sys.argv[1:]:
        print(environment(wanted))
