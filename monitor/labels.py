"""Corrected labels.

Marking an alert as wrong changes what follows: the episode ends, its loop no longer counts, and its stop is lifted.
None of that can be undone in place. So when such a label is corrected or cleared, the session is built again from
`with_final_labels` of its events, and comes out as if the mistake had never been made.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from stallwatch.monitor.events import Event, Label


class PartlyCorrected(Label):
    """A label that called all alerts of a kind wrong, of which some were labelled otherwise later."""

    corrected_steps: frozenset[int]


def is_about(label: Label, kind: str, step: int) -> bool:
    """Whether the label is about the alert of this kind at this step."""
    if isinstance(label, PartlyCorrected) and step in label.corrected_steps:
        return False
    return label.target == kind and label.step in (None, step)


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
