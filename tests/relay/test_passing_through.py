"""To whoever started it, `sidecar run -- COMMAND` is COMMAND."""

import os
import select
import signal
import subprocess
import sys
import termios

import psutil
import pytest

from tests.lab import Process, needs, wait_until

ECHO_SIGNALS = """
import signal, sys
wanted = {signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTTIN, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", sys.stdin.isatty(), sys.stdout.isatty(), flush=True)
while (got := signal.sigwait(wanted)) != signal.SIGTERM:
    print("got", got.name, flush=True)
print("bye")
"""


def finish(command, **options):
    return subprocess.run(command, capture_output=True, timeout=60, **options)


def test_input_both_outputs_and_the_environment_pass_unchanged(run):
    data = bytes(range(256)) * 8000 + b"no newline"
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": "/nowhere"}
    result = finish([*run, "sh", "-c", "cat; env >&2"], input=data, env=environment)
    assert (result.returncode, result.stdout) == (0, data)
    assert result.stderr == finish(["sh", "-c", "env"], env=environment).stdout


@pytest.mark.parametrize(("script", "status", "said"), [
    ("exit 7", 7, "status 7"),
    ("kill -SEGV $$", 139, "SIGSEGV"),
])  # fmt: skip
def test_a_server_that_dies_at_once_is_explained_and_its_status_is_ours(run, script, status, said):
    result = finish([*run, "sh", "-c", script], text=True)
    assert (result.returncode, result.stdout) == (status, "")
    assert said in result.stderr


def test_a_command_that_does_not_exist_is_one_line(run):
    result = finish([*run, "no-such-server"], text=True)
    assert result.returncode == 127
    assert result.stderr == "sidecar: cannot run no-such-server: No such file or directory\n"


def test_a_bad_option_starts_nothing(run, tmp_path):
    result = finish([*run[:-1], "--cpu-quota", "lots", "--", "touch", tmp_path / "started"])
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)
    assert not (tmp_path / "started").exists()


def test_signals_are_passed_on_and_a_graceful_stop_adds_no_word(run):
    with Process([*run, sys.executable, "-c", ECHO_SIGNALS]) as relay:
        relay.wait_for_log("ready")
        names = ["SIGINT", "SIGHUP", "SIGUSR1", "SIGTTIN"]
        for name in names:
            os.kill(relay.pid, signal.Signals[name])
            relay.wait_for_log(f"got {name}")
        assert relay.stop() == 0
        assert relay.log().splitlines() == [
            "ready False False",
            *(f"got {n}" for n in names),
            "bye",
        ]


def test_on_a_terminal_the_server_has_one_and_gets_ctrl_c_once(run):
    needs("setsid")
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (33, 111))
    script = f"import os; print(*os.get_terminal_size(1))\n{ECHO_SIGNALS}"
    command = ["setsid", "--ctty", *run, sys.executable, "-c", script]
    seen = bytearray()

    def shows(text):
        while select.select([screen], [], [], 0)[0]:
            seen.extend(os.read(screen, 4096))
        return text in seen

    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as relay:
        try:
            wait_until(lambda: shows(b"111 33\r\nready True True\r\n"), lambda: seen)
            os.write(screen, b"\x03")
            wait_until(lambda: shows(b"got SIGINT"), lambda: seen)
        finally:
            relay.terminate()
    assert shows(b"bye")
    assert seen.count(b"got SIGINT") == 1


def test_as_pid_1_it_reaps_orphans_and_stops_on_sigterm(run):
    needs("root", "unshare")
    script = "(sleep 600 &); echo ready; exec sleep 500"
    with Process(["unshare", "-pf", "--mount-proc", *run, "sh", "-c", script]) as container:
        container.wait_for_log("ready")
        orphan = psutil.Process(container.pid_of("^sleep 600"))
        [relay] = psutil.Process(container.pid).children()
        assert orphan.ppid() == relay.pid
        orphan.kill()
        wait_until(lambda: not psutil.pid_exists(orphan.pid), "the orphan to be reaped")
        relay.terminate()
        assert container.wait() == 128 + signal.SIGTERM


def test_a_reader_that_leaves_breaks_the_servers_pipe(run):
    with subprocess.Popen(
        [*run, "yes"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as relay:
        assert relay.stdout.readline() == b"y\n"
        relay.stdout.close()
        assert relay.wait(60) == 128 + signal.SIGPIPE


def test_a_process_that_outlives_the_server_keeps_its_output(run):
    reader, writer = os.pipe()
    script = "exec 5<&0; (read word <&5; echo $word) &"
    with subprocess.Popen(
        [*run, "sh", "-c", script], stdin=reader, stdout=subprocess.PIPE
    ) as relay:
        assert relay.wait(60) == 0
        os.write(writer, b"later\n")
        assert relay.stdout.read() == b"later\n"
