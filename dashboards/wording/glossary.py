"""The words of our reports that a newcomer cannot guess, and what they mean."""

import re
from typing import NamedTuple

from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS


class Term(NamedTuple):
    """A word with its meaning."""

    name: str
    meaning: str

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]


OVERALL_SCORE = Term(
    "overall score (PB)", "How well the agent worked, apart from whether it succeeded. It runs from 0 to 1, the best."
)
_CODED = {
    "pass_rate": Term("pass rate", "The share of the runs that solved their task."),
    "cost_usd": Term("cost", "What its model requests cost, in US dollars."),
    "pb": OVERALL_SCORE,
    **{name: Term(name.replace("_", " "), defect.description) for name, defect in DEFECTS.items()},
    **{
        name: Term(name.replace("_", " "), f"A part of control, which scores this: {part.description}")
        for name, part in CONTROL_PARTS.items()
    },
}
NAMES = {
    **_CODED,
    "stuck": Term("got stuck", "The share of the runs that went round in a loop."),
    "probe": Term("procedures and habits", "The fingerprint itself. The other rows are simpler ways, to compare."),
    "atoms alone": Term("kinds of step alone", "How often it reads, edits, tests and so on, in any order."),
}
"""By the name that records and options use. A sentence may use the coded ones too."""

# By the ways in which a sentence may mention them.
_TERMS = {
    "PB": OVERALL_SCORE,
    "[Cc]onfigs?": Term("config", "The name under which runs are compared: by default, their harness and model."),
    "[Dd]efects?": Term("defect", "A way of working that wastes steps or context, whether or not the task is solved."),
    "[Pp]rocedures?": Term("procedure", "Kinds of step that often follow each other, such as “edits, then tests”."),
    "[Hh]abits?": Term("habit", "How a step is done, such as how many lines the agent reads at a time."),
    "[Dd]rift": Term("drift", "A change in procedures and habits that is too large for chance. It need not be bad."),
    "divergence": Term(
        "divergence",
        "How differently two groups of runs work, after Jensen and Shannon: 0 bits is alike, and 1 has nothing in"
        " common.",
    ),
    "noise floor": Term("noise floor", "The divergence that two groups of this size show by chance alone."),
    "[Gg]ated": Term("gated", "A measure is gated if a clear change for the worse in it counts as a regression."),
    "adjusted p|p|q": Term(
        "p and q",
        "The chance of so large a difference if there really is none. Up to 0.05 counts as real. An adjusted p, or q,"
        " allows for the number of things that were tested.",
    ),
    "95% intervals?": Term("95% interval", "The range in which the true figure most likely lies."),
    "[Uu]ncalibrated": Term("uncalibrated", "The figure is a guess, since no labelled sessions stand behind it."),
    "vocabulary": Term("vocabulary", "The number of procedures into which the runs were cut."),
    "balanced accuracy": Term("balanced accuracy", "The accuracy if every config had equally many runs."),
    "folds?": Term("fold", "A part of the tasks that is set aside, to test what was learnt from the others."),
    "gold patch": Term("gold patch", "The real fix of a benchmark's task."),
    "suspect tasks?": Term("suspect task", "One whose results hint that its tests or its statement are at fault."),
    "integrity finding": Term("integrity finding", "A sign of cheating, such as a look at the fix or a weakened test."),
    "formal checks?": Term("formal check", "A question about a run that its log answers without any model."),
    "[Rr]outing": Term("routing", "Giving each kind of task to the config that does best on that kind."),
    "[Rr]eplays?": Term("replay", "A new run of the agent that begins with the logged steps up to some point."),
    "value": Term("value", "The outcome to expect if the agent goes on from a step: 0 always fails, 1 always passes."),
    "ICC": Term("ICC", "The share of the variation that lies between tasks, and not within them."),
}
MENTION = re.compile(rf"(?<![\w/=.'-])({'|'.join([*_CODED, *_TERMS])})(?![\w/=-])")


def term_of(mention: str) -> Term:
    """Of what `MENTION` has matched.

    >>> [term_of(words).name for words in MENTION.findall("Gated: duplicate_step (p = 0.01), but not config=a.")]
    ['gated', 'duplicate step', 'p and q']
    """
    return NAMES.get(mention) or next(term for words, term in _TERMS.items() if re.fullmatch(words, mention))
