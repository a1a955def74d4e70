"""Runs a command with a network of its own, which has only loopback."""

import fcntl
import os
import socket
import struct

# With process ids of its own as well, nothing that it starts can outlive it.
_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
# The shell stays as process 1, which must reap orphans.
ISOLATED = [*_UNSHARE, "sh", "-c", '"$@"; exit', "-"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
OUTER_NETWORK = "TEST_OUTER_NETWORK"


def network():
    return os.readlink("/proc/self/ns/net")


def is_isolated():
    return os.environ.get(OUTER_NETWORK, network()) != network()


def raise_loopback():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))  # `ip link set lo up`
