"""Sends the new lines of a session's logs to the monitor, which has the readers. Only logs tell of tokens and cost.

A reader has state, and no gateway keeps any. So each answer brings a *bookmark*: the reader as those lines have left
it, sealed by the monitor. The sender stores it with its position in the log, and shows it with the next lines. Hence:

- Any gateway can take the next lines, also after a restart.
- If an answer is lost, the same lines go again with the same bookmark. They give events with the same ids, which the
  journal stores once.
- If a bookmark is lost, or the monitor has been upgraded, the log is sent from its start, with the same result.

Lines do not wait in the spool, since the log itself keeps them.

    sessions.py    a hook notes its session in a folder of the spool
    followers.py   whether a `watch` on this machine reads the logs, so that nothing need be sent
    files.py       what is new in a file; opencode.py does the same for OpenCode's database
    redaction.py   replaces the secrets in a line of any format
    sender.py      sends what is new, and keeps the bookmarks
    lingering.py   does that in the background of a hook; `run` has a thread for it
"""
