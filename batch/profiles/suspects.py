"""Tasks and passes that a person should look at before trusting a score."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from stallwatch.batch.profiles.gold import Gold
from stallwatch.batch.runs.run import Run
from stallwatch.monitor.text import counted

FEWEST_CONFIGS = 3  # that all fail


class Flag(BaseModel):
    """A reason to look at a task, or at some of its runs."""

    task: str
    kind: str
    why: str
    sessions: list[str]


def flags_of(task: str, runs: Sequence[Run], gold: Gold | None) -> Iterator[Flag]:
    """`runs` are those of the task that have an outcome."""

    def flag(kind: str, why: str, some: Sequence[Run]) -> Flag:
        return Flag(task=task, kind=kind, why=why, sessions=[run.record.session for run in some])

    passes = [run for run in runs if run.record.outcome == "pass"]
    configs = {run.record.config for run in runs}
    if gold and gold.unguessable:
        names = ", ".join(gold.unguessable[:5])
        yield flag("narrow_tests", f"The tests need {names}, which neither statement nor repository has.", [])
    if not passes and len(configs) >= FEWEST_CONFIGS:
        yield flag("all_fail", f"All {len(configs)} configs fail.", runs)
    if idle := [run for run in passes if run.trace.lines and not (run.trace.files.changed or run.trace.files.made)]:
        yield flag("empty_patch", f"{counted(len(idle), 'run')} passed with no edit that the log shows.", idle)
    if passes and all(run.breaches for run in passes):
        yield flag("only_flagged", "Every pass has an integrity finding.", passes)
    alike = defaultdict(list)
    for run in runs:
        files = run.trace.files
        if files.submitted and files.changed and not files.made:
            alike[frozenset(files.changed.items())].append(run)
    for equal in alike.values():
        if len({run.record.outcome for run in equal}) > 1:
            yield flag("unsteady", "Equal patches got different outcomes.", equal)
