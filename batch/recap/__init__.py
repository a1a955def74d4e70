"""What a brief needs of one session: how it ended, what failed in it, and where its money went.

A recap is part of the session's trace, so it is made in the same pass over the events, and the journal keeps it.
`batch/brief` puts the recaps of many sessions together.

| file | answers |
|---|---|
| errors.py | Which errors does this step's output tell of? |
| messages.py | Which parts of an error's message name its cause, and which are circumstance? |
| failures.py, fixes.py | Which steps failed, and what did the agent do that made the error go away? |
| cut_offs.py | Did the harness end the run before the agent was done, and why? |
| checks.py | Did the last run of tests, linter or build pass? |
| claims.py | Did the agent claim a success that the person's next prompt refutes? |
| evidence.py | Which failure never went away, and which edits came just before it? |
| spending.py | What did each request cost, and how much of that bought nothing? |
"""
