"""Which tasks are set aside: no weight is fitted and no rule is tuned on their runs.

The rule looks at the task's name alone, so all runs of a task fall on one side, in whichever set of runs they are.
Changing it would move tasks that have been tuned on into the part that is scored.
"""

import hashlib

TUNING = "tuning"
SET_ASIDE = "set-aside"


def part_of(task):
    """`set-aside` for a third of all names, and `tuning` for the rest."""
    digest = hashlib.sha256(task.lower().encode()).digest()
    return SET_ASIDE if int.from_bytes(digest[:8], "big") % 3 == 0 else TUNING
