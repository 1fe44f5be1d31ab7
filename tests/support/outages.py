"""A relay on loopback in front of a local server, which a test can take down and bring back."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """Its `state` is "up", "refusing", which drops each request, or "silent", which holds it."""

    daemon_threads, block_on_close = True, False

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target, self.state = ("127.0.0.1", port), "up"
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error) -> None:
        self.state = "refusing"
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.target) as upstream:
            other = {self.request: upstream, upstream: self.request}
            is_held = False
            while self.server.state == "silent" or (self.server.state == "up" and not is_held):
                for end in select.select(list(other), [], [], 0.02)[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    is_held |= self.server.state != "up"
                    if not is_held:
                        other[end].sendall(data)
