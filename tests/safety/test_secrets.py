"""Secrets are planted all over a server that then fails. Nothing that the sidecar gives has one."""

import io
import re
import sqlite3
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.lab import SIDECAR, free_port, gunicorn, sidecar_command, wait_until
from tests.lab.collector import collector
from tests.lab.receiver import receiver
from tests.lab.sidecar import Routes

# Each secret holds this word, and then says where it was planted.
PLANTED = re.compile(rb"(?i)planted\w*")
ARGUMENTS = ["--env", "API_KEY=planted_argument", "--name", "https://me:planted_name@host/"]
ENVIRONMENT = {
    "DATABASE_URL": "postgresql://app:planted_database@db/app",
    "HF_TOKEN": "planted_token",
    "AWS_SECRET_ACCESS_KEY": "planted/aws+key",
    "GUNICORN_CMD_ARGS": "--timeout 90 --env DB_PASSWORD=planted_setting",
}
HEADERS = {
    "Authorization": "Bearer planted_bearer",
    "X-Api-Key": "planted_header",
    "Cookie": "session=planted_cookie",
    "traceparent": f"00-{'a' * 32}-{'b' * 16}-01",
}
FORMATS = {"/diagnose": ("text", "markdown"), "/dumps/{dump_id}": ("text", "folded", "speedscope")}


def provoke(server, sidecar):
    wait_until(lambda: sidecar.metric("sidecar_tap_coverage_ratio") == 1, "the tap")
    for path in ("/fail/a?key=planted_query", "/fail/hf_planted0in0the0path0of0a0url"):
        server.burst(6, path, {"password": "planted_body"}, headers=HEADERS)
    body = {"seconds": 3, "prompt": "planted_prompt"}
    server.burst(6, "/slow?q=planted_question", body, headers=HEADERS, timeout=1)
    assert sidecar.get("/dumps?profile=true", method="POST").status == 200
    sidecar.wait_for("handler-error", lambda finding: "cannot reach" in str(finding))
    wait_until(lambda: "/slow" in sidecar.get("/requests").text, "the abandoned requests")


def routes(sidecar):
    ids = {
        "{incident_id}": [each["id"] for each in sidecar.json("/incidents")["incidents"]],
        "{dump_id}": [each["id"] for each in sidecar.json("/dumps")["dumps"]],
    }
    described = [
        path for path, ways in sidecar.json("/openapi.json")["paths"].items() if "get" in ways
    ]
    for route in [*described, "/", "/page/view", "/page/view?incident={incident_id}"]:
        name = "".join(re.findall(r"\{.*\}", route))
        for path in [route.replace(name, each) for each in ids[name]] if name else [route]:
            for query in ("", *(f"?format={each}" for each in FORMATS.get(route, ()))):
                yield path + query, sidecar.get(path + query).text.encode()


def files(folder):
    for file in folder.iterdir():
        yield file.name, file.read_bytes()
    with closing(sqlite3.connect(f"file:{folder}/incidents.db?mode=ro", uri=True)) as database:
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            for (body,) in database.execute(f"SELECT body FROM {table}"):
                with suppress(zlib.error):
                    yield f"table {table}", zlib.decompress(body)


def commands(sidecar, server):
    bundle = sidecar_command("bundle", "-o", "-", "--url", sidecar.url, text=False).stdout
    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        yield from ((f"bundle {name}", archive.read(name)) for name in archive.namelist())
    yield "explain", sidecar_command("explain", "--json", server.log_path, text=False).stdout
    yield "stderr", "\n".join(re.findall(r'(?m)^\{".*', server.log())).encode()


@pytest.mark.slow
def test_no_secret_leaves(tmp_path):
    sidecar, app = Routes(free_port()), Path(__file__).with_name("app.py")
    with collector() as rotel, receiver() as hook:
        run = [*SIDECAR, "run", "--listen", sidecar.port, "--state-dir", tmp_path]
        run += ["--webhook", f"{hook.url}/planted_webhook", "--"]
        env = {**ENVIRONMENT, **rotel.environ, "OTEL_EXPORTER_OTLP_HEADERS": "key=planted_otlp"}
        args = [*ARGUMENTS, "--access-logfile", "-"]
        with gunicorn(1, asgi=True, app=app, prefix=run, args=args, env=env) as server:
            sidecar.wait_up()
            provoke(server, sidecar)
            wait_until(lambda: hook.posts and rotel.request_spans and rotel.incident_spans)
            given = [*routes(sidecar), *commands(sidecar, server), *files(tmp_path)]
            assert b"planted_database" in server.log_path.read_bytes()
        given += [("spans", repr(rotel.spans).encode())]
        given += [("webhook", post.body) for post in hook.posts]
    assert {where: set(found) for where, data in given if (found := PLANTED.findall(data))} == {}
    quoting = {where for where, data in given if b"cannot reach" in data}
    assert {"/diagnose", "bundle report.md", "table scenes", "explain", "stderr"} <= quoting
