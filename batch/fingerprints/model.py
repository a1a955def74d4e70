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
LONGEST_PROCEDURE = 10**5  # atoms; each merge in a damaged file could double the length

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
        configs = zip(self.centres, self.variances, strict=True)
        each = [((manner - centre) ** 2 / variance).mean(axis=1) for centre, variance in configs]
        nearest: Floats = np.sqrt(np.min(each, axis=0))
        return nearest


class Score(BaseModel):
    """How often one way of guessing the config is right."""

    accuracy: Estimate
    balanced_accuracy: float


class Validation(BaseModel):
    """The scores on unseen runs. Each run is judged by a model that saw no run of its task."""

    folds: int
    scores: dict[Literal["probe", "atoms alone", "length alone", "commonest config"], Score]
    confusion: list[list[int]]
    """A row for each true config, and a column for each guess."""


class Trait(BaseModel):
    """A procedure or a habit that one agent shows more than the others."""

    words: str
    pattern: str | None
    """For `grep`. A habit has none."""
    share: float
    share_of_others: float


class KnownAgent(BaseModel):
    """A config that the model has learnt, with what sets it apart."""

    config: str
    runs: int
    tasks: int
    procedures: list[Trait]
    habits: list[Trait]


class Distances(BaseModel):
    """The Jensen–Shannon divergence between each two known agents."""

    vocabulary: str
    jsd: list[list[float]]


class Identity(BaseModel):
    """The model's guess at which agent a session is from."""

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
    """A model that tells known agents apart, and knows a stranger."""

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
        for left, right in self.merges:
            if min(left, right) < 0 or max(left, right) >= len(lengths) or lengths[-1] > LONGEST_PROCEDURE:
                raise ValueError("a merge is impossible")
            lengths.append(lengths[left] + lengths[right])
        manner = len(ATOMS) + len(HABITS)
        widths = [(self.probe.weights, 1 + manner + len(lengths))]
        widths += [(self.territory.centres, manner), (self.territory.variances, manner)]
        fits = all([len(row) for row in table] == [width] * len(self.agents) for table, width in widths)
        if not fits or len(self.probe.intercepts) != len(self.agents):
            raise ValueError("its tables do not fit together")
        return self
