"""Turns alerts and risks into signals: notify, nudge, deny, pause and stop.

A rule (rules.py) names a condition and a ladder of signals. While the condition holds, an escalation (escalation.py)
counts the steps that the agent goes on for, and so climbs the ladder. ladders.py begins and ends the escalations of one
session, and steering.py proposes the signal that is due, in the words of texts.py.

A proposal counts only once it has been stored and has come back as an event, so a session that is built again issues
nothing. From then on, ledger.py follows whether it was delivered and obeyed.
"""
