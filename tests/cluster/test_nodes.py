import socket

import pytest

from rl_platform import RunError
from rl_platform.cluster.launch import nodes


def test_a_chosen_port_is_free_and_not_one_that_the_system_hands_out(monkeypatch):
    port = nodes.free_port()
    assert port < 32768
    monkeypatch.setattr(nodes, "CHOSEN_PORTS", [port])
    with socket.create_server(("127.0.0.1", port)), pytest.raises(RunError, match="No port"):
        nodes.free_port()
