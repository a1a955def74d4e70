"""Snapshots of the repository in which an agent on the SDK works."""

import os
import threading
import time

from stallwatch.client import snapshots
from stallwatch.client.sdk.destination import Destination
from stallwatch.client.sdk.emitter import harmless


class Snapshots:
    """Takes one at the session's start, and one at each later prompt.

    An agent's first step may follow at once, so where the user has asked for snapshots, it waits for them.
    """

    def __init__(self, destination: Destination, session: str, cwd: str) -> None:
        self._folder = destination.data / snapshots.FOLDER
        self._are_wanted = snapshots.are_wanted(destination.url, os.environ)
        self._session = session
        self._cwd = cwd
        self._prompts: int | None = None
        """None outside a repository, where the folder need not be the agent's workspace at all."""

    def at_the_start(self) -> None:
        self._prompts = 0
        self._begin()

    def at_a_prompt(self) -> None:
        if self._prompts is not None:
            self._prompts += 1
            if self._prompts > 1:
                self._begin()

    def _begin(self) -> None:
        if snapshots.asked_for(os.environ):
            self._take(time.time())
        elif self._are_wanted:
            with harmless("take a snapshot"):
                threading.Thread(target=self._take, args=[time.time()], daemon=True).start()

    def _take(self, began: float) -> None:
        from stallwatch.client.snapshots.store import SnapshotStore
        from stallwatch.client.snapshots.taking import take

        with harmless("take a snapshot"):
            take(SnapshotStore(self._folder), self._session, self._cwd, "start", began)
