"""Stands between a resumed harness and its model's API, so that the harness never sees the key.

A harness resumes only with a new prompt. The relay takes that out of each request again, so the model gets the logged
conversation. It plays a forced action as if the model had chosen it, and every request that costs money passes the
replay's meter here.

    server.py      serves the harness alone, and passes its requests on
    dialect.py     says what it must know of an API; anthropic.py and responses.py are the two
"""
