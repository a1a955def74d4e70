"""The second tier of attribution: runs the user's check on each state of the workspace. It needs no model.

It finds the step after which the check failed for good. That is a fact about the files. It does not say what the agent
would have done without that step, which only replays can.

    bisect.py    does the work, on a restoration
    trials.py    runs the check on the states, and again where chance could mislead
    reading.py   what the trials allow to be said
    diffs.py     patches between two states
    result.py    the result, and private.py the part of it that quotes files
"""
