import socket

from stallwatch.streams.service import listen


def test_a_reply_does_not_wait_for_the_client_to_confirm_its_head():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as end,
    ):
        assert end.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
