"""The flags of `stallwatch attribute`, by what they concern."""

from collections.abc import Callable
from typing import Any

import click

from stallwatch.cli.common import PATH

Decorator = Callable[[Any], Any]


class _Positive(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(min=0, max=1e9, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if number > 0 else self.fail(f"{value} is no number.", param, ctx)  # NaN passes every range

    def _describe_range(self) -> str:
        return "x>0"


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


of_the_bisection = _together(
    click.option(
        "--bisect", is_flag=True, help="Run --test on the files as they were after each step. Needs no model."
    ),
    click.option("--patch", type=PATH, metavar="FILE", help="Write the best state, as a patch of the starting files."),
    click.option(
        "--repeats",
        type=click.IntRange(1, 100),
        metavar="N",
        help="Runs of the check on each side of the break, against chance. Default: 5.",
    ),
)

of_replays = _together(
    click.option("--runner", metavar="CMD", help="Replay with claude-code, codex, mini-swe-agent or your own command."),
    click.option(
        "--budget",
        type=click.IntRange(1, 10**6),
        metavar="N",
        help="Replays at most. Default: 240. For your own runner, giving it is a cap.",
    ),
    click.option("--max-usd", type=_Positive(), metavar="N", help="A cap in dollars, for all replays together."),
    click.option("--yes", "-y", is_flag=True, help="Spend without a cap, and without being asked."),
    click.option(
        "--alternative",
        "alternatives",
        multiple=True,
        metavar="STEP=ACTION",
        help='Test another action at a step: 3=\'cat a.py\' or 3=\'{"tool": "bash", "args": {"command": "cat a.py"}}\'.'
        " Without STEP=, at whichever step it helps most.",
    ),
    click.option(
        "--no-leads", is_flag=True, help="Search all steps, and do not test the cheaper tiers' suspects first."
    ),
    click.option("--seed", type=int, default=0, metavar="N", help="Default: 0. The same seed resumes from the cache."),
    click.option("--jobs", type=click.IntRange(1, 256), default=4, metavar="N", help="Replays at once. Default: 4."),
    click.option("--fresh", is_flag=True, help="First forget this session's cached replays."),
    click.option("--turn", type=int, metavar="N", help="The turn to replay. Default: that of the first suspect."),
    click.option("--gold", multiple=True, metavar="FILE", help="A file that the real fix changed."),
    click.option("--model", metavar="MODEL", help="Built-in: openai/NAME or anthropic/NAME. Default: the log's."),
    click.option("--model-url", metavar="URL", help="Built-in: the model's endpoint."),
    click.option("--harness", type=PATH, metavar="PROGRAM", help="Built-in: the harness, if it is not on PATH."),
)

of_time = _together(
    click.option("--max-minutes", type=_Positive(), metavar="N", help="For the bisection, and again for the replays."),
    click.option(
        "--timeout",
        type=_Positive(),
        metavar="SECONDS",
        help="For one replay, command or check. Default: 10 times the slowest so far.",
    ),
    click.option("--dry-run", is_flag=True, help="Only say what it would take."),
)

of_the_sandbox = _together(
    click.option("--test", metavar="CMD", help="The check. It passes if it exits with 0."),
    click.option("--repo", type=PATH, metavar="DIR", help="The project. Default: the snapshot, or where it ran."),
    click.option("--commit", metavar="REV", help="Where the session began, if that was not recorded."),
    click.option(
        "--task",
        type=PATH,
        metavar="PATH",
        help="A SWE-bench or Harbor task's folder, or a data set's file. Default: found beside the log.",
    ),
    click.option("--protect", multiple=True, metavar="PATH", help="Check with this as it was at the start."),
    click.option("--mount", "mounts", multiple=True, type=PATH, metavar="DIR", help="Readable in the sandbox."),
    click.option("--image", metavar="IMAGE", help="Run in this container, and not in bubblewrap."),
    click.option("--max-memory", "memory_gb", type=_Positive(), metavar="GB", help="For one sandbox. Default: 4."),
    click.option("--max-processes", "processes", type=click.IntRange(1), metavar="N", help="The same. Default: 1024."),
    click.option("--max-disk", "disk_gb", type=_Positive(), metavar="GB", help="The same. Default: 4."),
)
