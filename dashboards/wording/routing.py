"""A routing in sentences and tables."""

from collections.abc import Iterator

from stallwatch.batch.formats import UNKNOWN, dollars
from stallwatch.batch.routing import FOLDS, Route, Routing
from stallwatch.dashboards.wording.tables import Table
from stallwatch.monitor.text import counted

_GOALS = {"pass_rate": "most passes", "cost_per_pass": "cheapest pass"}


def conclusions(routing: Routing) -> list[str]:
    gains = " and ".join(f"the {_GOALS[trial.goal]}" for trial in routing.trials if trial.gain)
    found = f"beats the best single config for {gains}" if gains else "shows no gain over the best single config"
    return [f"On {routing.tasks:,} unseen tasks, routing among {len(routing.configs)} configs {found}."]


def tables(routing: Routing) -> Iterator[Table]:
    def cells(choice: Route, or_else: str = "") -> tuple[str, ...]:
        return choice.config or or_else, f"{choice.pass_rate:.1%}", dollars(choice.cost_per_pass)

    rows = [
        (kind.kind, f"{kind.tasks:,}", _GOALS[goal], *cells(choice))
        for kind in routing.table
        for goal, choice in kind.best.items()
    ]
    note = f"Among {', '.join(routing.configs)}. Figures of few tasks are drawn toward the config's mean."
    note += f" Left out for sharing too few tasks: {counted(len(routing.left_out), 'config')}." * bool(routing.left_out)
    yield Table("Routing", ("kind", "tasks", "for the", "config", "pass rate", "cost a pass"), rows, note=note)
    rows = []
    for trial in routing.trials:
        shown = (lambda end: f"{end:+.1%}") if trial.goal == "pass_rate" else (lambda end: f"{end:+.3f} USD")
        interval = " to ".join(map(shown, trial.interval)) if trial.interval else UNKNOWN
        rows.append((_GOALS[trial.goal], "one config", *cells(trial.single, "varies by fold"), ""))
        rows.append((_GOALS[trial.goal], "routed", *cells(trial.routed, "by kind"), interval))
    headings = "for the", "way", "config", "pass rate", "cost a pass", "routed less one config"
    note = f"Both were chosen without the tasks that they are scored on, in {FOLDS} folds. The interval is 95%."
    yield Table("Routing on unseen tasks", headings, rows, note=note)
