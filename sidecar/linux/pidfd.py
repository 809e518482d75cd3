"""The wait status of a process that is not our child."""

import fcntl
import struct

# <linux/pidfd.h>, from Linux 6.15
PIDFD_GET_INFO = 0xC040FF0B
PIDFD_INFO_EXIT = 1 << 3
_INFO = struct.Struct("Q52xi")  # struct pidfd_info: mask, exit_code


def wait_status(pidfd: int) -> int | None:
    """None on an older kernel, and until the process's parent has reaped it."""
    info = bytearray(_INFO.pack(PIDFD_INFO_EXIT, 0))
    try:
        fcntl.ioctl(pidfd, PIDFD_GET_INFO, info)
    except OSError:
        return None
    mask, status = _INFO.unpack(info)
    return int(status) if mask & PIDFD_INFO_EXIT else None
