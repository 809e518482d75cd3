"""A real server and a real sidecar, started as a user would start them, and cleaned up."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from sidecar.config import Problem
from sidecar.linux.child_cgroup import ChildCgroup

SIDECAR = [sys.executable, "-P", "-m", "sidecar"]
WORKERS = 2
PATIENCE_SECONDS = 90.0  # only a failure takes this long


class Stage(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sidecar-demo-")))
        self.log = self.folder / "server.log"
        with socket.socket() as one, socket.socket() as other:
            for each in (one, other):
                each.bind(("127.0.0.1", 0))
            self.server_port: int = one.getsockname()[1]
            self.sidecar_port: int = other.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.sidecar_port}"
        self._children: list[tuple[subprocess.Popen[bytes], Path]] = []
        self.load_ends = threading.Event()
        self.callback(self.load_ends.set)

    def limit(self, mebibytes: int | None, cores: float | None) -> ChildCgroup:
        """Raises OSError where we may not."""
        cgroup = self.enter_context(ChildCgroup(["memory", "cpu"] if cores else ["memory"]))
        if mebibytes:
            cgroup.limit_memory(mebibytes)
        return cgroup

    def start(self, cgroup: ChildCgroup | None, options: tuple[str, ...]) -> None:
        shutil.copy(Path(__file__).with_name("model.py"), self.folder)
        serve = [sys.executable, "-m", "uvicorn", "model:app", "--port", str(self.server_port)]
        serve += ["--workers", str(WORKERS)]
        server = self._spawn(cgroup.wrap(serve) if cgroup else serve, self.log)
        watch = [*SIDECAR, "watch", "--pid", str(server), "--log", str(self.log), *options]
        watch += ["--listen", f"127.0.0.1:{self.sidecar_port}", "--state-dir", "state"]
        self._spawn(watch, self.folder / "sidecar.log")
        self.wait_for("the server", lambda: self.log.read_text().count("complete") >= WORKERS)
        self.wait_for("the sidecar", lambda: self._metrics().count('role="worker"') >= WORKERS)

    def call(self, request: str, timeout: float = 15.0) -> str:
        """What a client of the server gets for a request such as `GET /health`."""
        try:
            status, _ = _exchange(self.server_port, request, timeout)
        except TimeoutError:
            return f"no answer in {timeout:g} s"
        except (OSError, http.client.HTTPException):
            return "connection closed, with no answer"
        return f"{status} {http.HTTPStatus(status).phrase}"

    def keep_calling(self, request: str, clients: int, pause: float, timeout: float) -> None:
        def client() -> None:
            while not self.load_ends.wait(pause):
                self.call(request, timeout)

        for _ in range(clients):
            threading.Thread(target=client, daemon=True).start()

    def findings(self, kind: str) -> list[dict[str, Any]]:
        found = json.loads(_exchange(self.sidecar_port, "GET /diagnose")[1])["findings"]
        return [each for each in found if each["kind"] == kind and each["severity"] != "info"]

    def wait_for(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            for child, log in self._children:
                if child.poll() is not None:
                    last = log.read_text(errors="replace").strip().rpartition("\n")[2]
                    raise Problem(f"the demo ended early; the last line of {log.name} is: {last}")
            if time.monotonic() > deadline:
                raise Problem(f"the demo gave up waiting for {what}: try `sidecar check`")
            time.sleep(0.1)

    def _metrics(self) -> str:
        try:
            return _exchange(self.sidecar_port, "GET /metrics")[1].decode()
        except OSError:
            return ""

    def _spawn(self, command: list[str], log: Path) -> int:
        # The user's own settings are for their own server: a webhook must not hear of this one.
        ours = ("SIDECAR_", "OTEL_", "UVICORN_")
        environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
        with log.open("wb") as output:
            child = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**environment, "PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._children.append((child, log))
        self.callback(_end, child)
        return child.pid


def _exchange(port: int, request: str, timeout: float = 15.0) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    try:
        method, path = request.split()
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
