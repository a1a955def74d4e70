"""The last section of a brief: where the money went that bought nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from stallwatch.batch.brief.families import Briefed, Family
from stallwatch.batch.brief.result import Loss, Waste

LossKind = Literal["stuck", "idle_cache", "failed_steps", "large_results"]


def waste_of(families: Sequence[Family]) -> Waste:
    amounts: dict[LossKind, dict[Family, list[float]]] = defaultdict(lambda: defaultdict(list))
    for family in families:
        for member in family.members:
            for kind, usd in _wasted_by(member):
                if usd > 0:
                    amounts[kind][family].append(usd)
    losses = sorted((_loss(kind, lost) for kind, lost in amounts.items()), key=lambda loss: -loss.usd)
    is_priced = any(charge.step for family in families for one in family.members for charge in one.recap.charges)
    totals: dict[str, float | None] = defaultdict(lambda: 0.0 if is_priced else None)
    totals.update({loss.kind: loss.usd for loss in losses})
    return Waste(
        stuck_usd=totals["stuck"],
        idle_cache_usd=totals["idle_cache"],
        failed_steps_usd=totals["failed_steps"],
        large_results_usd=totals["large_results"],
        losses=losses,
    )


def _wasted_by(session: Briefed) -> Iterator[tuple[LossKind, float]]:
    """All that a loop has spent counts as the loop's."""
    for charge in session.recap.charges:
        if charge.stuck is not None:
            yield "stuck", charge.stuck
        else:
            yield "idle_cache", charge.cold_cache
            yield "large_results", charge.large_results
            for _, usd in charge.failed:
                yield "failed_steps", usd


def _loss(kind: LossKind, by_session: dict[Family, list[float]]) -> Loss:
    worst = max(by_session, key=lambda family: sum(by_session[family]))
    return Loss(
        kind=kind,
        usd=sum(map(sum, by_session.values())),
        times=sum(map(len, by_session.values())),
        sessions=len(by_session),
        worst_session=worst.id,
        worst_usd=sum(by_session[worst]),
    )
