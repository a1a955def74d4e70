"""A model in sentences and tables."""

from collections.abc import Iterator, Sequence

from stallwatch.batch.fingerprints.model import FingerprintModel, Identity
from stallwatch.batch.formats import UNKNOWN, figure, percent, percent_with_interval
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Name, Table, log_name
from stallwatch.monitor.text import counted

FEW_TASKS = 5


def document(model: FingerprintModel) -> Document:
    return Document("Fingerprints", [conclusion(model)], list(tables(model)), warnings=warnings(model))


def conclusion(model: FingerprintModel) -> str:
    runs = counted(sum(agent.runs for agent in model.agents), "run")
    learnt = f"Learnt {len(model.agents)} configs from {runs}, with a vocabulary of {model.size}."
    if not model.validation:
        return f"{learnt} There are too few tasks to validate it."
    score = model.validation.scores["probe"]
    return f"{learnt} On unseen tasks it names the right one for {percent_with_interval(score.accuracy)} of the runs."


def warnings(model: FingerprintModel) -> list[str]:
    thin = [agent.config for agent in model.agents if agent.tasks < FEW_TASKS]
    return [f"With fewer than {FEW_TASKS} tasks, these are hardly learnt: {', '.join(thin)}."] if thin else []


def tables(model: FingerprintModel) -> Iterator[Table]:
    if validation := model.validation:
        rows = [
            (Name(name), percent_with_interval(score.accuracy), figure(score.balanced_accuracy))
            for name, score in validation.scores.items()
        ]
        note = f"{validation.folds} folds, split by task. In brackets: 95% intervals."
        yield Table("Validation", ("guessing by", "accuracy", "balanced accuracy"), rows, range(1, 3), note)
    headings = "config", "runs", "named rightly", "nearest", "divergence"
    yield Table("Configs", headings, [_config(model, number) for number in range(len(model.agents))], range(1, 3))
    traits = [
        ("" if place else agent.config, trait.words, percent(trait.share), percent(trait.share_of_others))
        for agent in model.agents
        for place, trait in enumerate([*agent.procedures, *agent.habits])
    ]
    note = "Shares of a run's procedures, and for habits, of its steps."
    yield Table("What sets each apart", ("config", "the agent", "share", "others"), traits, range(2, 4), note)


def _config(model: FingerprintModel, own: int) -> tuple[str, ...]:
    agent = model.agents[own]
    distances = model.distances.jsd[own]
    right = f"{model.validation.confusion[own][own]:,}" if model.validation else UNKNOWN
    nearest = min((other for other in range(len(distances)) if other != own), key=distances.__getitem__)
    return agent.config, f"{agent.runs:,}", right, model.agents[nearest].config, f"{distances[nearest]:.2f}"


def identities(found: Sequence[Identity]) -> Document:
    rows = [
        (
            one.session,
            log_name(one.source),
            f"unknown; the best guess is {one.config}" if one.unknown else one.config,
            UNKNOWN if one.unknown else f"{one.probability:.2f}",
            f"{one.distance:.2f}",
        )
        for one in found
    ]
    note = "A session at a distance above 1 is unlike all known configs."
    table = Table("Sessions", ("session", "log", "config", "probability", "distance"), rows, range(3, 5), note)
    return Document("Identities", tables=[table])
