"""Replays what `make test-servers` recorded, and logs written from the servers' source."""

import json
import shlex

import pytest

from sidecar.cli.bundle import replay_bundle
from sidecar.cli.explain.judge import explain_files
from sidecar.model.profile import HELPER, with_embedded
from sidecar.servers import profiles
from sidecar.sources.processes.names import Names, profile_role
from tests.logs.agreement import cases, disagreement, verdict
from tests.profiles.fakes import Fake
from tests.servers.recordings import FOLDER
from tests.servers.subjects import APPS, SUBJECTS

WRITTEN = FOLDER / "written"
EVERY_SERVER = pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.name)
KINDS = {
    "healthy": set(),
    "client-leaves": {"client-disconnect"},
    "hang": {"client-disconnect", "worker-hang"},
    "killed": {"worker-crash"},
    "oom": {"oom-kill"},
    "load-failure": {"model-load-failure"},
}
PLANNED = ("ollama/idle-unload", "llamacpp/idle-unload", "triton/reload", "rayserve/scale-down")


@EVERY_SERVER
def test_the_process_tree_is_recognised_and_named(subject):
    app = APPS / f"{subject.name}_model.py"
    files = {"model.py": app.read_text()} if app.exists() else {}
    tree = json.loads((FOLDER / subject.name / "tree.json").read_text())
    main = Fake(shlex.join(tree["argv"]), files=files, packages={"ray": "2.61.0"})
    family = list(_below(main, tree))
    assert [each.name for each in profiles() if each.recognise(main, family)] == [subject.name]
    chain, names = with_embedded(subject.name, profiles()), Names()
    roles = (profile_role(process, chain) for process in family)
    workers = [names.take(role)[0] for role in roles if role and role is not HELPER]
    # Ollama's runner has its model's name from files that the tree does not hold.
    wanted = subject.worker.replace("smol", "") if subject.name == "ollama" else subject.worker
    if wanted.startswith("main:"):
        assert workers == []
    else:
        assert any(name.startswith(wanted.partition("::")[0]) for name in workers)


def _below(parent, node):
    for each in node["children"]:
        child = parent.child(shlex.join(each["argv"]))
        yield child
        yield from _below(child, each)


@EVERY_SERVER
@pytest.mark.parametrize("scenario", KINDS)
def test_a_bundle_gives_its_verdict(subject, scenario):
    diagnosis = replay_bundle(FOLDER / subject.name / f"{scenario}.zip")
    assert diagnosis.server.kind == subject.name
    # One caller that leaves is only `info`.
    found = {f.kind for f in diagnosis.findings if f.alarming or f.kind == "client-disconnect"}
    assert found == KINDS[scenario]


@pytest.mark.parametrize("name", PLANNED)
def test_a_planned_exit_is_no_finding(name):
    assert verdict(replay_bundle(FOLDER / f"{name}.zip"))[1] == []
    assert verdict(explain_files([str(FOLDER / f"{name}.log")])) == ("healthy", [])


@EVERY_SERVER
def test_the_log_alone_tells_a_healthy_run_from_a_failed_load(subject):
    healthy = explain_files([str(FOLDER / subject.name / "healthy.log")])
    assert (healthy.server.kind, verdict(healthy)) == (subject.name, ("healthy", []))
    _, found = verdict(explain_files([str(FOLDER / subject.name / "load-failure.log")]))
    assert [kind for kind, _, _ in found] == ["model-load-failure"]


@pytest.mark.parametrize("case", cases(WRITTEN), ids=lambda case: case["file"])
def test_a_written_log_gives_one_finding_of_its_kind(case):
    assert disagreement(WRITTEN, case) is None
    diagnosis = explain_files([str(WRITTEN / case["file"])])
    assert diagnosis.server.kind == case["file"].partition("-")[0]
    assert len(verdict(diagnosis)[1]) == (case["kind"] != "healthy")
