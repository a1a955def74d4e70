import re
from contextlib import suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from stallwatch.monitor.detectors.patterns import Pattern
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.steps.atoms import Atom
from tests.support.engine import Agent

LETTERS = {"e": "edit", "t": "test", "r": "read"}


def atoms(text):
    return [Atom(number, word.rstrip("!"), word.endswith("!")) for number, word in enumerate(text.split(), 1)]


@pytest.mark.parametrize(
    ("pattern", "steps", "spans"),
    [
        ("(edit !test*){3} submit", "read edit edit read edit submit", [(2, 6)]),
        ("(edit !test*){3} submit", "edit edit test edit submit", []),
        ("test:failed{2}", "test! test test! test! test! test!", [(3, 4), (5, 6)]),
        ("^ !look* write", "plan edit read", [(1, 2)]),
        ("^ !look* write", "search edit", []),
        ("write !(test|run)* $", "edit test edit read", [(3, 4)]),
        ("write !(test|run)* $", "edit read run", []),
        ("edit within 2", "read read edit", []),
        ("edit within 3", "read read edit", [(3, 3)]),
        ("EDIT,\u00a0Test:OK", "edit test", [(1, 2)]),
    ],
)
def test_what_a_pattern_matches(pattern, steps, spans):
    assert Pattern(pattern).spans(atoms(steps)) == spans


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("edit tset", "character 6: `tset` is no kind of step; the nearest is `test`"),
        ("(edit", r"character 1: this `\(` is not closed"),
        ("edit{3,1}", "no less than the least"),
        ("edit*", "matches without any step"),
        ("", "a step is expected"),
        ("!(edit test)", "apply to one step"),
        ("((edit{999}){999}){999}", "too large"),
        ("(" * 5000, "deep at most"),
    ],
    ids=range(8),
)
def test_a_wrong_pattern_is_explained(pattern, cause):
    with pytest.raises(UserError, match=cause):
        Pattern(pattern)


def both_spellings():
    single = st.sampled_from([*((kind, letter) for letter, kind in LETTERS.items()), ("!edit", "[^e]"), (".", ".")])
    counts = st.sampled_from(["*", "+", "?", "{2}", "{1,2}", "{2,}"])
    return st.recursive(
        single,
        lambda inner: st.one_of(
            st.builds(lambda a, b: (f"{a[0]} {b[0]}", a[1] + b[1]), inner, inner),
            st.builds(lambda a, b: (f"({a[0]}|{b[0]})", f"({a[1]}|{b[1]})"), inner, inner),
            st.builds(lambda a, count: (f"({a[0]}){count}", f"({a[1]}){count}"), inner, counts),
        ),
        max_leaves=5,
    )


@given(both_spellings(), st.text("etr", max_size=8))
def test_the_first_match_is_the_one_of_pythons_expressions_that_ends_first(spellings, letters):
    ours, theirs = spellings
    assume(not re.fullmatch(theirs, ""))
    spans = ((first + 1, last) for last in range(len(letters) + 1) for first in range(last))
    expected = [(first, last) for first, last in spans if re.fullmatch(theirs, letters[first - 1 : last])]
    assert Pattern(ours).spans(atoms(" ".join(map(LETTERS.get, letters))))[:1] == expected[:1]


@given(st.lists(st.sampled_from([*"()|!:*+?{},.^$ 0²", "edit", "failed", "within", "{2}", "9"]), max_size=8))
def test_any_text_is_a_pattern_or_is_refused(pieces):
    with suppress(UserError):
        assert Pattern("".join(pieces)).spans([]) == []


def test_a_pattern_on_which_backtracking_would_never_end():
    assert Pattern("(edit+)+ test").spans(atoms("edit " * 5000)) == []


def test_a_pattern_in_the_settings_alerts_once_at_the_step_that_completes_it():
    agent = Agent(patterns={"blind": "(edit !test*){2} edit"})
    agent.works(2).run("pytest", "1 passed").works(2)
    assert agent.alerts == []
    agent.works(5)
    assert [(a.kind, a.pattern, a.step, a.related) for a in agent.alerts] == [("pattern", "blind", 6, [4, 5])]


def test_a_pattern_about_the_end_waits_for_it():
    agent = Agent(patterns={"untested": "edit !test* $"}).works(1).read("a.py")
    assert agent.alerts == []
    assert agent.emit("end").patterns == [(2, "untested")]
