"""Whether a step was spent in vain, as far as that shows at once."""

from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.results import LOOKS

_REWORK = frozenset(["again", "undo", "redo", "restore", "restart"])


def brought_nothing(step: Step) -> bool:
    """It failed, or it was a look that found nothing, or only what the agent had seen."""
    if not step.result.digest or step.was_refused:
        return False
    if step.result.failure:
        return True
    return step.operation in LOOKS and step.progress is Progress.NOTHING and not step.verifies_edit_of


def is_rework(step: Step) -> bool:
    """It takes an edit back, or makes one again."""
    return not _REWORK.isdisjoint(step.effects.values())
