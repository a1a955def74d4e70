"""A fitted model, as it is stored. Using one needs no more than its numbers."""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from stallwatch.batch.fingerprints.features import Behaviour
from stallwatch.batch.fingerprints.vocabulary import ATOMS, Floats, Vocabulary
from stallwatch.batch.runs.habits import HABITS
from stallwatch.batch.runs.run import Run
from stallwatch.batch.stats import Estimate
from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.text import json_text

SIZES = (32, 64, 128, 192, 256)

Number = Annotated[float, Field(ge=-1e9, le=1e9)]


class Probe(BaseModel):
    """Multinomial logistic regression, with a row for each config."""

    weights: list[list[Number]]
    intercepts: list[Number]

    def probabilities(self, features: Floats) -> Floats:
        scores = features @ np.array(self.weights).T + self.intercepts
        odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds


class Territory(BaseModel):
    """Where each config's sessions lie, by their atoms and habits."""

    centres: list[list[Number]]
    variances: list[list[Annotated[float, Field(ge=1e-9, le=1e9)]]]

    def distance(self, manner: Floats) -> Floats:
        """To the nearest config, in standard deviations of an average feature."""
        each = [((manner - c) ** 2 / v).mean(axis=1) for c, v in zip(self.centres, self.variances, strict=True)]
        nearest: Floats = np.sqrt(np.min(each, axis=0))
        return nearest


class Score(BaseModel):
    accuracy: Estimate
    balanced_accuracy: float


class Validation(BaseModel):
    """Each run is judged by a model that saw no run of its task."""

    folds: int
    scores: dict[Literal["probe", "atoms alone", "length alone", "commonest config"], Score]
    confusion: list[list[int]]
    """A row for each true config, and a column for each guess."""


class Trait(BaseModel):
    words: str
    pattern: str | None
    """For `grep`. A habit has none."""
    share: float
    share_of_others: float


class KnownAgent(BaseModel):
    config: str
    runs: int
    tasks: int
    procedures: list[Trait]
    habits: list[Trait]


class Distances(BaseModel):
    vocabulary: str
    jsd: list[list[float]]


class Identity(BaseModel):
    v: Literal[1] = 1
    session: str
    source: str | None
    config: str
    """The best guess, also where it is `unknown`."""
    probability: float
    unknown: bool
    distance: float
    """From the nearest known config. Above 1 is `unknown`."""


class FingerprintModel(BaseModel):
    v: Literal[1]
    agents: Annotated[list[KnownAgent], Field(min_length=2)]
    atoms: tuple[str, ...]
    habits: tuple[str, ...]
    size: int
    merges: Annotated[list[tuple[int, int]], Field(max_length=max(SIZES))]
    vocabulary: str
    probe: Probe
    territory: Territory
    farthest: Annotated[float, Field(gt=0, le=1e9)]
    """The distance beyond which an agent is unknown."""
    validation: Validation | None
    distances: Distances

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            return cls.model_validate_json(json_text(file.read_bytes()))
        except ValidationError as error:
            fault = error.errors()[0]
            cause = first_cause(error) if fault["loc"] else fault["msg"].removeprefix("Value error, ")
            raise UserError(f"{file}: not a model that this version of `fingerprint fit` wrote ({cause}).") from None

    def identify(self, runs: list[Run]) -> list[Identity]:
        if not runs:
            return []
        behaviour = Behaviour([run.trace for run in runs])
        chances = self.probe.probabilities(behaviour.features(Vocabulary(self.merges)))
        distances = self.territory.distance(behaviour.manner) / self.farthest
        return [
            Identity(
                session=run.record.session,
                source=run.record.source,
                config=self.agents[chance.argmax()].config,
                probability=round(chance.max(), 4),
                unknown=bool(distance > 1) or not run.trace.atoms,
                distance=round(distance, 2),
            )
            for run, chance, distance in zip(runs, chances, distances, strict=True)
        ]

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if (self.atoms, self.habits) != (ATOMS, HABITS):
            raise ValueError("it has other atoms or habits, so fit it again")
        lengths = [1] * len(ATOMS)
        for pair in self.merges:
            if min(pair) < 0 or max(pair) >= len(lengths) or lengths[-1] > 10**5:
                raise ValueError("a merge is impossible")
            lengths.append(lengths[pair[0]] + lengths[pair[1]])
        manner = len(ATOMS) + len(HABITS)
        widths = [(self.probe.weights, 1 + manner + len(lengths))]
        widths += [(self.territory.centres, manner), (self.territory.variances, manner)]
        fits = all([len(row) for row in table] == [width] * len(self.agents) for table, width in widths)
        if not fits or len(self.probe.intercepts) != len(self.agents):
            raise ValueError("its tables do not fit together")
        return self
