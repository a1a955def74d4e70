"""A session's log as it stood before one of its steps, from which its harness can resume.

The harness's own log is cut there. Where that is gone, or is not of the kind that the harness resumes from, one is
written from the stored events.

A prefix holds the whole work of each sub-agent that it has started, since half of one cannot be resumed. So a report
that the log has only later is moved up to the cut, as if the sub-agent had finished at once.
"""
