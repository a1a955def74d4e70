"""The floor for a worker: a Faust agent that decodes each record and does nothing more.

python -m benchmarks.decode_only BROKER TOPIC EVENTS FOLDER   prints the CPU seconds from its first event to its last.
"""

import asyncio
import json
import os
import sys
import time

import faust


async def main(broker, topic, wanted, datadir):
    app = faust.App(
        f"decode-{os.getpid()}", broker=f"kafka://{broker}", datadir=datadir, web_enabled=False,
        topic_disable_leader=True, topic_allow_declare=False, table_standby_replicas=0,
    )  # fmt: skip

    @app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"))
    async def decode(stream):
        began, count = None, 0
        async for records in stream.noack_take(500, within=0.05):
            began = began or time.process_time()
            for record in records:
                value = json.loads(record.message.value)
                count += len(value) if isinstance(value, list) else 1
                record.ack()
            if count >= wanted:
                print(time.process_time() - began, flush=True)
                os._exit(0)

    app.finalize()
    await app.start()
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]))
