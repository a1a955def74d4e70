"""A real disk of a few megabytes: a tmpfs in a server's own user and mount namespace."""

import errno
from pathlib import Path

import pytest


class SmallDisk:
    def __init__(self, folder, megabytes):
        folder.mkdir()
        self.folder = folder
        self._megabytes = megabytes

    def around(self, command):
        """The command, run with the disk mounted."""
        script = f'mount -t tmpfs -o size={self._megabytes}m,mode=700 tmpfs "$0" && exec "$@"'
        return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, self.folder, *command]

    def fill(self, server):
        with self._filler(server).open("wb", buffering=0) as file, pytest.raises(OSError) as failure:
            while True:
                file.write(bytes(4096))
        assert failure.value.errno == errno.ENOSPC

    def free(self, server):
        self._filler(server).unlink()

    def _filler(self, server):
        return Path(f"/proc/{server.process.pid}/root{self.folder}/filler")
