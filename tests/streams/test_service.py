import socket
import subprocess
import sys

from stallwatch.streams.service import listen


def test_a_reply_does_not_wait_for_the_client_to_confirm_its_head():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as end,
    ):
        assert end.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


HANGS_WHILE_STOPPING = """
import asyncio, time
from stallwatch.monitor.errors import UserError
from stallwatch.streams import service

async def fail():
    raise UserError("The cause.")

async def hang():
    try:
        await asyncio.Future()
    finally:
        time.sleep(600)

service.STOP_WITHIN = 0.1
asyncio.run(service.until_signalled(hang(), fail()))
"""


def test_a_role_that_hangs_while_it_stops_still_ends_and_says_why():
    run = subprocess.run([sys.executable, "-c", HANGS_WHILE_STOPPING], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (2, "The cause.\n")
