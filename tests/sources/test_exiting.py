import os
import subprocess

from sidecar.linux import procfs


def test_a_process_that_has_begun_to_die_is_told_from_a_live_one():
    with subprocess.Popen(["sleep", "60"]) as child:
        assert not procfs.is_exiting(child.pid)
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert procfs.is_exiting(child.pid)
