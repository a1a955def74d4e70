"""Step-level causal attribution (He et al., arXiv 2608.22960): which step of a run mattered, found by replaying it.

A *prefix* is the first steps of a run, and its *value* is the expected outcome of a replay that goes on from there.
A step's effect, δ, is the value after it less the value before it. The effect of an alternative, θ, is the value with
that action forced less the value with the logged action forced.

`estimator.attribute` does the work, and `stored.attribute_stored` does it for a session of the journal:

    aim.py         says which turn is replayed, and which steps are suspected
    leads.py       tests one of those first
    search.py      otherwise explores, guided by curve.py, and picks a few candidates
    confirming.py  tests those on fresh replays, and estimator.py makes the result (result.py)
    replays.py     gets each replay from the cache or from a runner, within the budget and the cap (purse.py)
    runners/       do the replays; protocol.py says what is asked of them

action_level.py, task_level.py and judge.py make the other claims, which say nothing of causes.
Nothing is imported here, so that the parts without numpy start quickly.
"""
