"""Replays cost money, so none begins without a cap or a yes, or on a budget that can confirm nothing."""

from __future__ import annotations

import sys
from math import ceil
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from stallwatch.batch.attribution.budget import Forecast, ReplayBudget
    from stallwatch.batch.runs.trajectory import Trajectory


def objection(trajectory: Trajectory, budget: ReplayBudget, is_built_in: bool) -> str | None:
    """Why this budget would be wasted or could not be kept, and what to pass instead."""
    from stallwatch.batch.attribution.budget import shortfalls, unpriced_model

    if least := shortfalls(trajectory, budget, is_built_in):
        flags = " ".join(f"--{name.replace('_', '-')} {value:.10g}" for name, value in least.items())
        return f"That is too little to confirm anything, so nothing is spent; it takes at least {flags}."
    if is_built_in and budget.usd and (model := unpriced_model(trajectory, budget)):
        return (
            f"The model {model} has no known price, so --max-usd cannot hold; give it one under `prices` in the"
            " settings, or pass --yes in place of --max-usd."
        )
    return None


def ask(expected: Forecast, is_built_in: bool) -> None:
    """For a command without a cap. It returns only if a person says yes."""
    from stallwatch.monitor.errors import UserError

    has_person = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    if has_person:
        if _says_yes():
            return
        raise UserError("Nothing was spent.")
    cap = f"--max-usd {ceil(expected.most_usd) if expected.most_usd else 'N'}"
    caps = cap if is_built_in else f"--budget {expected.budget} or {cap}"
    raise UserError(f"Replays cost money, so nothing is spent without a cap: pass {caps}, or --yes to do without one.")


def _says_yes() -> bool:
    try:
        return click.confirm("Spend that, without a cap?", err=True)
    except click.Abort:  # the end of input, or Ctrl-C
        return False
