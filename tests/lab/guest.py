"""Debian's Linux 6.1 with cgroup v2, emulated by qemu, with this machine's files and no network."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.lab.envs import CACHE, ROOT, cached, install
from tests.lab.needs import missing, needs

INIT = Path(__file__).with_name("guest-init.sh")
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")

SLOWER = 15  # than this machine, roughly


def debian_files(name, *packages):
    """A folder with these Debian packages unpacked into it. Nothing is installed."""
    needs("apt-get", "dpkg")

    def build(folder):
        folder.mkdir()
        install(["sh", "-ec", 'cd "$0"; apt-get download "$@"', folder, *packages])
        for package in list(folder.glob("*.deb")):
            install(["dpkg", "-x", package, folder])
            package.unlink()

    return cached(name, " ".join(packages), build)


def kernel():
    """Holds `boot/`, `lib/modules/` and `bin/busybox`."""
    needs("apt-cache", "depmod")
    depends = _output("apt-cache", "depends", "linux-image-amd64")
    package = re.search(r"linux-image-(6\.1\.\S+)", depends)
    if not package:
        missing("needs Debian 12's package lists, for its kernel: run `apt-get update`")
    folder = debian_files("guest-kernel", f"{package[0]}-unsigned", "busybox-static")
    if not (folder / "lib/modules" / package[1] / "modules.dep").exists():
        install(["depmod", "-b", folder, package[1]])
    return folder


def _initrd(files):
    def build(folder):
        tree, version = folder / "tree", next((files / "lib/modules").iterdir()).name
        for part in ("bin", "dev", "modules"):
            (tree / part).mkdir(parents=True)
        shutil.copy(files / "bin/busybox", tree / "bin")
        shutil.copyfile(INIT, tree / "init")
        (tree / "init").chmod(0o755)
        order = _output("modprobe", "-d", files, "-S", version, "-aD", *BOOT_MODULES)
        for index, module in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", order))):
            shutil.copy(module, tree / f"modules/{index:02}.ko")
        install(["sh", "-ec", 'cd "$0"; find . | bin/busybox cpio -o -H newc > ../initrd', tree])

    return cached("guest-initrd", f"{files}{INIT.read_text()}", build) / "initrd"


def run_in_guest(script, share, *, memory_mb=2048, cpus=1, cpu="max", timeout=1800):
    """Runs a bash script as root in the checkout, and gives its status. The console is our output.

    `share`, seen there as /run/share, is the one folder that the guest can write to.
    """
    needs("root", "qemu-system-x86_64")
    files = kernel()
    (share / "status").unlink(missing_ok=True)
    (share / "command.sh").write_text(
        "export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/run LANG=C.UTF-8\n"
        f"export LAB_PATIENCE={SLOWER} XDG_CACHE_HOME={shlex.quote(str(CACHE.parent))}\n"
        f"mkdir -p /lib/modules; mount --bind {shlex.quote(str(files))}/lib/modules /lib/modules\n"
        f"cd {shlex.quote(str(ROOT))}\n{script}\n"
    )
    machine = (
        f"-accel tcg -cpu {cpu} -smp {cpus} -m {memory_mb} -nic none -no-reboot "
        "-display none -vga none -monitor none -serial stdio "
        "-virtfs local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap"
    )
    command = ["qemu-system-x86_64", *machine.split()]
    command += ["-virtfs", f"local,path={share},mount_tag=share,security_model=none"]
    command += ["-kernel", next(files.glob("boot/vmlinuz-*")), "-initrd", _initrd(files)]
    command += ["-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off tsc=reliable"]
    subprocess.run(command, stdin=subprocess.DEVNULL, timeout=timeout, check=True)
    return int((share / "status").read_text())


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout
