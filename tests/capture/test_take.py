"""Real py-spy and a real JVM, on small programs."""

import os
import signal
import sys

import pytest

from sidecar.capture import formats, pyspy
from sidecar.capture.samples import CaptureFailed
from sidecar.capture.take import Job, NothingToRead, take
from tests.lab import Process, needs

PROGRAM = """
import threading, time
from concurrent.futures import ThreadPoolExecutor

def deadlock(password="hunter2"):
    lock.acquire()

def spin():
    while True:
        sum(range(1000))

lock = threading.Lock()
lock.acquire()
for _ in range(3):
    threading.Thread(target=deadlock).start()
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
print("ready")
spin()
"""

JAVA = """
public class Locks {
    static void cross(Object a, Object b) {
        synchronized (a) {
            try { Thread.sleep(300); } catch (InterruptedException e) {}
            synchronized (b) {}
        }
    }
    public static void main(String[] args) throws Exception {
        Object a = new Object(), b = new Object();
        Thread left = new Thread(() -> cross(a, b), "left");
        Thread right = new Thread(() -> cross(b, a), "right");
        left.start();
        right.start();
        while (left.getState() != Thread.State.BLOCKED || right.getState() != Thread.State.BLOCKED)
            Thread.sleep(20);
        System.out.println("ready");
    }
}
"""


def started(*command):
    needs("root")
    process = Process(command)
    process.wait_for_log("ready")
    return process


def of(process, **options):
    return take(Job("worker:1", process.pid, "requested", **options), 0.0)


@pytest.fixture
def python(tmp_path):
    (tmp_path / "app.py").write_text(PROGRAM)
    with started(sys.executable, tmp_path / "app.py") as process:
        yield process


def test_a_python_dump_says_what_each_thread_does(python, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    pyspy.find_py_spy.cache_clear()
    dump = of(python, profile=True)
    by_name = {each.place and each.place.function: each for each in dump.threads}
    stuck, spinning = by_name["deadlock"], by_name["spin"]
    assert (stuck.state, len(stuck.names), stuck.place.line) == ("stuck", 3, 6)
    assert spinning.holds_gil
    assert spinning.state != "stuck"
    assert by_name[None].idle
    assert [spot.frame.function for spot in dump.hot] == ["spin"]
    assert "hunter2" not in repr(dump)
    assert all(";spin (" in line for line in formats.folded(dump).splitlines())
    scope = formats.speedscope(dump)
    innermost = scope["shared"]["frames"][scope["profiles"][0]["samples"][0][-1]]
    assert innermost["name"].startswith("spin (")


def test_a_stopped_process_can_be_read_and_stays_stopped(python):
    os.kill(python.pid, signal.SIGSTOP)
    assert "spin" in {each.place.function for each in of(python).working}
    assert os.waitid(os.P_PID, python.pid, os.WSTOPPED | os.WNOHANG).si_code == os.CLD_STOPPED


def test_native_frames_are_there_when_asked_for(python):
    stuck = next(each for each in of(python, native=True).working if len(each.names) == 3)
    assert stuck.place.function == "deadlock"
    assert any("libc" in frame.file for frame in stuck.frames)


def test_a_program_that_catches_sigquit_but_is_no_jvm_gets_no_signal():
    with started(
        "bash", "-c", "trap 'echo quit' QUIT; echo ready; while :; do sleep .1; done"
    ) as sh:
        with pytest.raises(NothingToRead, match="neither Python nor a JVM"):
            of(sh)
        assert "quit" not in sh.log()


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    needs("java", "javac")
    folder = tmp_path_factory.mktemp("java")
    (folder / "Locks.java").write_text(JAVA)
    return lambda *flags: started("java", "-XX:TieredStopAtLevel=1", *flags, folder / "Locks.java")


@pytest.mark.slow
def test_a_jvm_deadlock_is_named(java):
    with java() as jvm:
        assert {each.names: (each.state, str(each.place)) for each in of(jvm).working} == {
            (name,): ("deadlocked", "Locks.cross (Locks.java:6)") for name in ("left", "right")
        }
        assert "Full thread dump" not in jvm.log()


@pytest.mark.slow
def test_a_jvm_that_does_not_catch_sigquit_is_not_sent_it(java):
    with java("-Xrs", "-XX:+DisableAttachMechanism") as jvm:
        with pytest.raises(CaptureFailed, match="does not catch SIGQUIT"):
            of(jvm)
        assert jvm.popen.poll() is None
