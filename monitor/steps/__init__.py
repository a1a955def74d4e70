"""Turns each call and its result into a `Step`: the one view of it that all detectors share.

Why there is such a stage
-------------------------
An agent that repeats itself may be polling a job, and one that never repeats a call may be getting nowhere. So the
detectors do not ask whether a step is a repetition, but whether it brought anything new. That takes memory of what
came before. It is worked out once, here, so that all detectors agree and none has to keep its own.

How a step is built
-------------------
`StepBuilder.enrich` (builder.py) is given every item of the merge stage. It passes the others on as they are, and
answers four questions about each `Exchange`:

1. What came back? results.py reads the output: whether it is a failure, which one, and the line that says most. Many
   harnesses flag no errors, so the text is read too. Times and random ids are left out of its digests.
   noise.py then compares it with the lap before, since a counter that leads nowhere is no news either.
2. What did it do to the files? workspace.py follows each file through the edits that the calls show. A file's state
   is a sum of what was put in less what was taken out, so an edit that is undone brings the earlier state back.
   commits.py knows when new work is committed.
3. Was any of that new? novelty.py remembers the latest calls, results and lines. The answer is the step's `Progress`,
   from NOTHING to BREAKTHROUGH.
4. Is there a reason to do it again? exemptions.py knows polling, debugging, flaky tests and doing as told.

atoms.py gives the step a word or two, such as `edit test`, for fingerprints and for users' patterns.

What holds
----------
- A step depends only on the steps and prompts before it, and is never changed by a later one.
- A person's prompt or interruption starts afresh: reading something again is then as good as reading it for the first
  time. The state of the files is kept. A machine's prompt does not start afresh.
- Building a step takes time in proportion to its text, and the builder's memory is bounded.
- A step holds all its text. Whoever keeps one for later keeps `step.without_text`.
"""

from stallwatch.monitor.steps.step import Exemption, Progress, Step

__all__ = ["Exemption", "Progress", "Step"]
