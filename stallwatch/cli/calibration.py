"""Commands on the calibration and its labels."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import PATH, say, with_settings, write_line
from stallwatch.cli.journal import add_events, open_journal

if TYPE_CHECKING:
    from stallwatch.settings import Settings


class _ShowsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["show", *args] if is_bare else args)


@click.group(cls=_ShowsByDefault)
def calibration() -> None:
    """See how well risks match labels, and teach them. Without a command, it runs `show`.

    \b
    Example:  stallwatch calibration queue > labels.csv
              stallwatch calibration import labels.csv
              stallwatch calibration
    """


@calibration.command(short_help="Show reliability plots, ECE, Brier score, label counts and versions.")
@with_settings("database")
@click.option("--json", "as_json", is_flag=True, help="Write one JSON object.")
def show(settings: Settings, as_json: bool) -> None:
    """Show what each risk rests on, its reliability plot, ECE and Brier score, and the versions.

    \b
    Example:  stallwatch calibration show --json
    """
    from stallwatch.monitor.risk.calibration import shipped
    from stallwatch.streams.learning import catch_up
    from stallwatch.streams.store.calibrations import Status

    if settings.has_store:
        journal = open_journal(settings)
        catch_up(journal)
        status = journal.calibrations.status()
    else:
        say(f"There is no store in {settings.data}, so this is the shipped calibration.")
        status = Status.of(shipped())
    if as_json:
        write_line(status.model_dump_json())
    else:
        from stallwatch.dashboards import terminal

        terminal.show(terminal.calibration_report(status))


@calibration.command(short_help="Write what should be labelled next, as CSV.")
@with_settings("database")
@click.option("--limit", type=click.IntRange(1, 10**6), default=50, metavar="N", help="Default: 50.")
def queue(settings: Settings, limit: int) -> None:
    """Write what should be labelled next, as CSV: what was flagged, and a random share of what was not.
    Fill `label` with yes or no, and import the file.

    \b
    Example:  stallwatch calibration queue > labels.csv
    """
    from stallwatch.dashboards.spreadsheet import review_queue_csv
    from stallwatch.streams.store.review_queue import review_queue

    questions = review_queue(open_journal(settings), limit)
    write_line(review_queue_csv(questions))
    if not questions:
        say("Nothing waits for a label. Only sessions that have ended are asked about.")


@calibration.command("import", short_help="Learn the labels and outcomes in a CSV file.")
@with_settings("database", "idle")
@click.argument("file", type=PATH)
def import_(settings: Settings, file: Path) -> None:
    """Learn the labels and outcomes in a CSV file, with the columns `session` and `label` (yes or no) or `outcome`,
    and any of `target`, `step`, `chance` and `source`. If a line is wrong, none is stored.

    \b
    Example:  stallwatch calibration import labels.csv
    """
    from stallwatch.streams.learning import catch_up
    from stallwatch.streams.logs.label_sheet import read_labels

    journal = open_journal(settings)
    drafts = read_labels(file, journal)
    add_events(settings, journal, drafts)
    catch_up(journal)
    outcomes = sum(draft["type"] == "outcome" for draft in drafts)
    version = journal.calibrations.status().version
    say(f"Labels: {len(drafts) - outcomes}. Outcomes: {outcomes}. New sessions use calibration {version}.")


@calibration.command(short_help="Go back to an earlier version, and stay there.")
@with_settings("database")
@click.argument("version", type=click.IntRange(1, 2**53), required=False)
def rollback(settings: Settings, version: int | None) -> None:
    """Go back to VERSION, or to the one before that in use. Nothing newer is published until `resume`.

    \b
    Example:  stallwatch calibration rollback 7
    """
    version = open_journal(settings).calibrations.roll_back(version)
    say(f"New sessions use calibration {version}, until `stallwatch calibration resume`.")


@calibration.command(short_help="Let the learner publish again after a rollback.")
@with_settings("database")
def resume(settings: Settings) -> None:
    """Let the learner publish again after a rollback. Correct the labels that misled it first.

    \b
    Example:  stallwatch calibration resume
    """
    open_journal(settings).calibrations.release()
    say("The learner publishes again.")
