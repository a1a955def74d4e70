"""The engine, running: it takes events in, keeps them in the journal, and hands signals and metrics out.

    api/        the gateway: the HTTP routes by which events come in and signals go out
    logs/       finds and tails the harnesses' log files
    kafka/      carries events from gateways to workers in a cluster
    pipeline/   runs the engine on each batch of events, in one transaction of the journal
    store/      the journal, and all SQL
    notify/     sends the notifications that wait in the journal
    metrics/    what /metrics shows

The single files are what these share, and the background work of the roles, such as the learner and the scheduler.
"""
