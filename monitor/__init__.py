"""The engine. It is given events and the time, and says what follows. It has no sockets, database or clock.

An event passes through these stages, each a folder. A stage may import those before it, and never one after it.

    sources/     turns a harness's log, hooks or telemetry into standard events (events.py)
    merge/       turns the events of all origins into items: each fact once, in order
    steps/       turns each call and its result into a Step, which says whether it brought anything new
    detectors/   watch the steps and the other items, and give evidence, findings and alerts
    risk/        turns evidence into calibrated risks and scores
    policy/      turns alerts and risks into signals: notify, nudge, deny, pause and stop

session.py runs the stages from merge/ on for one session, and record.py is what it reports. learning/ replays labelled
sessions to fit new calibrations. operations/ is the vocabulary in which all stages speak of what a call does.
"""
