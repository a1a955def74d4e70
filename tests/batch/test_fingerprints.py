import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fingerprints import named, recounted
from stallwatch.batch.fingerprints.fitting import fit
from stallwatch.batch.fingerprints.model import FingerprintModel
from stallwatch.batch.fingerprints.vocabulary import Vocabulary, spelled
from stallwatch.batch.runs.traces import trace_of
from stallwatch.monitor.detectors.patterns import Pattern
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.steps.atoms import Atom
from tests.support.engine import Agent
from tests.support.habits import runs_of, stories


@pytest.fixture(scope="module")
def runs():
    return runs_of(stories("careful", 20) + stories("hasty", 20))


@pytest.fixture(scope="module")
def model(runs):
    return fit(runs)


@given(st.lists(st.lists(st.sampled_from(["read", "edit", "test"]), max_size=20), min_size=1, max_size=5))
def test_the_vocabulary_and_the_shares_are_those_of_plain_recounting(kinds):
    sessions = [[Atom(0, kind) for kind in session] for session in kinds]
    vocabulary = Vocabulary.induce(texts := list(map(spelled, sessions)), size=12)
    merges, counts = recounted(list(map(named, sessions)), size=12)
    assert vocabulary.merges == merges
    assert vocabulary.cut(texts, 6).merges == Vocabulary.induce(texts, 6).merges
    for shares, count in zip(vocabulary.shares(texts), counts, strict=True):
        assert {n: share for n, share in enumerate(shares) if share} == {n: c / count.total() for n, c in count.items()}


def test_new_runs_are_named_and_a_stranger_is_unknown(model, tmp_path):
    (tmp_path / "model.json").write_text(model.model_dump_json(), encoding="utf-8-sig")
    loaded = FingerprintModel.load(tmp_path / "model.json")
    for style in ("careful", "hasty"):
        found = loaded.identify(runs_of(stories(style, 10, name="new", config="a name that must not matter")))
        assert {identity.config for identity in found} == {style}
        assert sum(identity.unknown for identity in found) <= 2
    assert all(identity.unknown for identity in loaded.identify(runs_of(stories("browsing", 5))))


def test_what_sets_an_agent_apart_is_said_in_words_and_can_be_searched_for(model, runs):
    careful = next(trait for trait in model.agents[0].procedures if "tests" in trait.words)
    assert {run.record.config for run in runs if Pattern(careful.pattern).spans(run.trace.atoms)} == {"careful"}
    assert model.distances.jsd[0][0] == 0 < model.distances.jsd[0][1] == model.distances.jsd[1][0] <= 1


def test_the_validation_is_not_flattered_by_repeats_of_a_task(model, runs):
    """The configs are one agent. Split by run, the probe would know each run from its twins."""
    copies = [
        replace(run, record=run.record.model_copy(update={"session": f"{n}-{copy}", "config": "ab"[n % 2]}))
        for n, run in enumerate(runs[:20])
        for copy in range(4)
    ]
    assert fit(copies).validation.scores["probe"].accuracy.value <= 0.7
    assert model.validation.scores["probe"].accuracy.value >= 0.95


def test_names_paths_and_words_leave_no_mark_on_what_the_probe_sees():
    one = Agent().emit("session", model="a").hears("Fix it.").says("Looking.").read("a.py").run("pytest x", "1 passed")
    other = Agent().emit("session", model="b").hears("Mend this, please.").says("I check.")
    other.use("read_file", {"file_path": "lib/b.rs"}, "fn b").use("shell", {"command": "cargo test"}, "ok")
    first, second = trace_of(one.events), trace_of(other.events)
    assert [atom.kind for atom in first.atoms] == ["read", "test"]
    assert (first.atoms, first.habits) == (second.atoms, second.habits)


def test_one_config_is_refused_and_one_run_of_each_is_enough(runs):
    with pytest.raises(UserError, match="two configs or more, but all are careful"):
        fit(runs[:20])
    assert [identity.config for identity in fit(runs[::20]).identify(runs[::20])] == ["careful", "hasty"]


@pytest.mark.parametrize("damage", [{"v": 2}, {"merges": [[0, 999]]}, {"merges": []}, {"habits": []}, {"farthest": 0}])
def test_a_damaged_model_is_refused(model, tmp_path, damage):
    (tmp_path / "model.json").write_text(json.dumps(model.model_dump() | damage))
    with pytest.raises(UserError, match="model.json: not a model"):
        FingerprintModel.load(tmp_path / "model.json")
