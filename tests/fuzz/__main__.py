"""`python -m tests.fuzz SECONDS [NAME...]`. An input that fails is saved in tests/data/fuzz/."""

import contextlib
import io
import re
import subprocess
import sys
from pathlib import Path

from tests.fuzz.targets import TARGETS
from tests.lab import Sidecar, gunicorn, private_network

CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"


def run(command, **options):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    return subprocess.run(command, check=False, **output, **options)


def parser(name, seconds):
    result = run([sys.executable, "-m", "tests.fuzz.parser", name, seconds])
    result.stdout = re.sub(r"(?m)^(INFO|WARNING): .*\n", "", result.stdout)
    return result, re.search(r"executed_units: (\d+)", result.stdout)


def api(_, seconds):
    """A real sidecar, with an incident and a dump to serve."""
    with (
        contextlib.redirect_stdout(io.StringIO()),
        private_network(),
        gunicorn(1) as server,
        Sidecar(server, log=True) as sidecar,
    ):
        server.burst(10, "/predict", {"fail": 1})
        sidecar.wait_for("handler-error")
        sidecar.get("/dumps", method="POST")
        command = [Path(sys.executable).with_name("schemathesis"), "run", "--checks", CHECKS]
        command += ["--max-time", seconds, f"{sidecar.url}/openapi.json"]
        result = run(command, cwd=sidecar.folder)
    return result, re.search(r"(\d+) generated", result.stdout)


def main(seconds, *names):
    failed = False
    for name in names or [*TARGETS, "api"]:
        result, tried = (api if name == "api" else parser)(name, seconds)
        failed |= bool(result.returncode)
        verdict = f"FAILED\n{result.stdout[-6000:]}" if result.returncode else "passed"
        print(f"{name:8}{int(tried[1]) if tried else 0:>9,} inputs  {verdict}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
