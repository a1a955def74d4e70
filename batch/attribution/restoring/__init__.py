"""Restores a session's workspace as it was after each step, without a model.

It starts from a snapshot or a commit, and goes through the calls of the session and its sub-agents in the order in
which they ran. It applies each logged edit, and runs again in the sandbox each command that may write.

It never guesses. A step that cannot be done as logged is a *divergence*, and leaves one of two things behind:

- *unknown files*, if it is known which files the step wrote. What is later made from an unknown file is unknown too.
- a *doubt*, if the step may have written anything.

The log and the snapshots are held against the result. A file that is not what a later step saw, or what the snapshot at
the turn's end has, is unknown from its last change on. That snapshot also settles each doubt, and ends all unknowns.

    origin.py          finds the start, and refuses one that contradicts the log (contradictions.py, places.py)
    restoration.py     the result; restorer.py makes its states (states.py) from the calls (calls.py) on a bench.py
    plans.py           what restoring a call takes: edits (edits.py, patches.py), a command (commands.py) or nothing
    sightings.py       what a step has seen of a file
    readings.py        which unknown files a command has read
    turns.py           brings in the snapshots (snapshots.py), which checkout.py turns into files
    trees.py           folders as values, and reading and writing where a model's commands have been
"""
