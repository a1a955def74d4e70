"""Which of a session's labels stand, and corrected labels.

Marking an alert as wrong changes what follows: the episode ends, its loop no longer counts, and its stop is lifted.
None of that can be undone in place. So when such a label is corrected or cleared, the session is built again from
`with_final_labels` of its events, and comes out as if the mistake had never been made.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import get_args

from stallwatch.monitor.events import Event, Label
from stallwatch.monitor.record import AlertKind, Finding


class PartlyCorrected(Label):
    """A label that called all alerts of a kind wrong, of which some were labelled otherwise later."""

    corrected_steps: frozenset[int]


def is_about(label: Label, kind: str, step: int) -> bool:
    """Whether the label is about the alert of this kind at this step."""
    if isinstance(label, PartlyCorrected) and step in label.corrected_steps:
        return False
    return label.target == kind and label.step in (None, step)


def standing(given: Iterable[Label]) -> dict[tuple[str, int | None], Label]:
    """By target and step, the last word among one session's labels. That may be that a person cannot tell."""
    found: dict[tuple[str, int | None], Label] = {}
    for new in given:
        found = {key: old for key, old in found.items() if not _replaces(new, old)}
        if new.label is not None or new.unsure:
            found[new.target, new.step] = new
    return found


def with_labels(findings: Iterable[Finding], given: Iterable[Label]) -> list[Finding]:
    labels = {key: label.label for key, label in standing(given).items()}
    labelled = []
    for finding in findings:
        # A no about the whole session denies each finding, but a yes confirms no single one.
        is_denied = labels.get((finding.defect, None)) is False
        label = labels.get((finding.defect, finding.step), False if is_denied else None)
        labelled.append(finding if label is None else finding.model_copy(update={"label": label}))
    return labelled


def _replaces(new: Label, old: Label) -> bool:
    if new.target != old.target:
        return False
    if new.step == old.step or (new.step is None and new.label is None):
        return True
    # A label without a step is given to each alert, so it cannot stand beside another answer about one of them.
    return new.target in get_args(AlertKind) and None in (new.step, old.step) and new.label is not old.label


def with_final_labels(events: Iterable[Event]) -> Iterator[Event]:
    """The events, without the labels of `wrong` that a later label has corrected or cleared."""
    remaining = iter(events)
    for event in remaining:
        if isinstance(event, Label) and event.label is False:
            # Only from here on is it necessary to look ahead.
            yield from _without_corrected([event, *remaining])
        else:
            yield event


def _without_corrected(events: list[Event]) -> Iterator[Event]:
    kept: list[Event] = []
    # By session and target, the steps that later labels did not call wrong. None stands for all steps.
    corrections: dict[tuple[str, str], set[int | None]] = defaultdict(set)
    for event in reversed(events):
        if not isinstance(event, Label):
            kept.append(event)
            continue
        corrected = corrections[event.session, event.target]
        if event.label is not False:
            corrected.add(event.step)
        elif None in corrected or event.step in corrected:
            continue
        elif event.step is None and corrected:
            event = PartlyCorrected.model_validate({**dict(event), "corrected_steps": corrected})
        kept.append(event)
    return reversed(kept)
