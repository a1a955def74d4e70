"""What `--notify desktop` needs of the machine."""

import shutil
import sys
from collections.abc import Sequence

PROGRAM = "osascript" if sys.platform == "darwin" else "notify-send"


def desktop_faults(places: Sequence[str]) -> list[str]:
    """A sentence if this process is to notify on the desktop, and cannot."""
    if "desktop" not in places or shutil.which(PROGRAM):
        return []
    remedy = "install it (Debian has it in libnotify-bin), or notify another way"
    return [f"`--notify desktop` notifies no one, since {PROGRAM} is not on the monitor's PATH; {remedy}."]
