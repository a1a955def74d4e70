"""A routing in sentences and tables."""

from stallwatch.batch.formats import UNKNOWN, dollars, figure, percent
from stallwatch.batch.routing import FOLDS, Route, Routing, RoutingTrial
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Table
from stallwatch.monitor.text import counted

_GOALS = {"pass_rate": "most passes", "cost_per_pass": "cheapest pass"}


def document(routing: Routing) -> Document:
    return Document("Routing", conclusions(routing), tables(routing))


def conclusions(routing: Routing) -> list[str]:
    gains = " and ".join(f"the {_GOALS[trial.goal]}" for trial in routing.trials if trial.gain)
    found = f"beats the best single config for {gains}" if gains else "shows no gain over the best single config"
    return [f"On {routing.tasks:,} unseen tasks, routing among {len(routing.configs)} configs {found}."]


def tables(routing: Routing) -> list[Table]:
    return [_routes(routing), _trials(routing)]


def _routes(routing: Routing) -> Table:
    rows = [
        (kind.kind, f"{kind.tasks:,}", _GOALS[goal], *_cells(route))
        for kind in routing.table
        for goal, route in kind.best.items()
    ]
    note = f"Among {', '.join(routing.configs)}. Figures of few tasks are drawn toward the config's mean."
    if routing.left_out:
        note += f" Left out for sharing too few tasks: {counted(len(routing.left_out), 'config')}."
    return Table("Routing", ("kind", "tasks", "for the", "config", "pass rate", "cost a pass"), rows, note=note)


def _trials(routing: Routing) -> Table:
    rows = []
    for trial in routing.trials:
        rows.append((_GOALS[trial.goal], "one config", *_cells(trial.single, "varies by fold"), ""))
        rows.append((_GOALS[trial.goal], "routed", *_cells(trial.routed, "by kind"), _interval(trial)))
    headings = "for the", "way", "config", "pass rate", "cost a pass", "routed less one config"
    note = f"Both were chosen without the tasks that they are scored on, in {FOLDS} folds. The interval is 95%."
    return Table("Routing on unseen tasks", headings, rows, note=note)


def _cells(route: Route, without_config: str = "") -> tuple[str, ...]:
    return route.config or without_config, percent(route.pass_rate, digits=1), dollars(route.cost_per_pass)


def _interval(trial: RoutingTrial) -> str:
    if not trial.interval:
        return UNKNOWN
    if trial.goal == "pass_rate":
        return " to ".join(figure(end, "+.1%") for end in trial.interval)
    return " to ".join(f"{end:+.3f} USD" for end in trial.interval)
