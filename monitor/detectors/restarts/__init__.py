"""The `stuck` alert for a loop that no one session shows: a job is started again and again, and fails alike.

The words
---------
    job        One first prompt, given to one harness in one folder. Times, random ids and a counter such as
               "attempt 3" may differ.
    attempt    A session of a job, with the failures that it would end on if it ended now.
    series     Attempts of a job that follow one another and share a failure. It is broken by an attempt without that
               failure, and by one that began before the last had failed, since those two ran side by side.

How it works
------------
1. In each session, the detector (detector.py) keeps that session's `Attempt` up to date. failures.py decides which
   failures stand: not those that were cured, worked around or followed by a commit.
2. Whoever sees many sessions puts a job's attempts in order and asks series.py which of them are due an alert.
   `scan` does so at its end. The pipeline stores each attempt, and reads the last ones of a job that has news.
3. The answer comes to the session as a `Notice`, so that its state remains a function of its own events.

A benchmark repeats a task on purpose, so a session that names a task, has an outcome or is an evaluation is no attempt.
Nor is a sub-agent, or a session whose log tells no times.
"""
