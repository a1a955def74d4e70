"""A runner of the protocol, for a run that `rm` spoils. FAULT is Python that it runs on every request `number`."""

import json
import os
import random
import sys
import time  # noqa: F401


def answer(request):
    rng = random.Random(request["seed"])
    action = request["action"] or {"tool": "bash", "args": {"command": f"cat {rng.randrange(3)}.py"}}
    commands = [step["args"]["command"] for step in [*request["prefix"], action]]
    value = 0.05 if any(command.startswith("rm ") for command in commands) else 0.9
    return {"steps": [action | {"output": "…"}], "outcome": int(rng.random() < value), "cost_usd": 0.01}


if __name__ == "__main__":
    for number, line in enumerate(sys.stdin, 1):  # noqa: B007
        with open(sys.argv[1], "a") as requests:
            requests.write(line)
        reply = json.dumps(answer(json.loads(line)))
        exec(os.environ.get("FAULT", ""))  # noqa: S102
        print(reply, flush=True)
