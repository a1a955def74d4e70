"""The numbers of the stuck detector, other than the weights in kinds.py."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stallwatch.monitor.steps import Exemption, Progress


@dataclass(frozen=True)
class StuckParameters:
    """How evidence is gathered and worn down, and when an episode begins and ends."""

    window: int = 40
    """Steps after which a sighting is forgotten."""
    max_streaks: int = 96
    charged_steps: int = 320
    """How far back an episode's cost can begin: eight laps of the longest cycle."""
    ramp: int = 4
    """Sightings beyond the normal ones after which each adds the full weight of its kind."""
    largest_batch: int = 12
    """Calls of one batch that count as one sighting."""
    minor_share: float = 0.5
    """What all but the two strongest streaks count for. Long untidy work gathers many weak ones."""
    kept_after: Mapping[Progress, float] = field(
        default_factory=lambda: {
            Progress.NOTHING: 0.995,
            Progress.INFORMATION: 0.97,
            Progress.CHANGE: 0.98,
            Progress.NEW_RESULT: 0.9,
            Progress.BREAKTHROUGH: 0.7,
        }
    )
    """The share of the evidence that a step leaves. Many loops have new reads and edits, so those take little."""
    exempt_share: Mapping[Exemption, float] = field(
        default_factory=lambda: {
            Exemption.NONE: 1.0,
            Exemption.PACED: 0.02,
            Exemption.DELEGATED: 0.01,
            Exemption.SCHEDULED: 0.001,
            Exemption.POLLING: 0.2,
            Exemption.FLAKY: 0.2,
            Exemption.DEBUGGING: 0.6,
            Exemption.DRAFT: 0.72,
        }
    )
    """The share of their weight that the symptoms of an exempt step keep."""
    allowed_laps: Mapping[Exemption, int] = field(
        default_factory=lambda: {
            Exemption.NONE: 8,
            Exemption.PACED: 100,
            Exemption.DELEGATED: 250,
            Exemption.SCHEDULED: 1000,
        }
    )
    """The lap in which an exact cycle is a loop at the latest. Only the exemptions that take time put it off."""
    notable: float = 0.05
    """A symptom that adds less keeps no episode open, and opens one only on twice the evidence."""
    lowest_threshold: float = 0.15
    """No false-alarm budget, however large, makes less than this a loop."""
    resolved_below: float = 0.5
    """An episode is over when this share of the threshold is left."""
    progress_to_resolve: int = 8
    """It is also over after this many steps of progress with no symptom."""
    named_share: float = 0.08
    """The share of the evidence that a streak needs for its steps to be named in the alert."""
