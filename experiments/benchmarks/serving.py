"""`rlp serve` beside a bare Ray Serve echo, under the same client, and its dispatch and memory."""

import asyncio
import json
import os
import secrets
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import psutil
import typer
from harness import RLP, memory_mb, training

from rl_platform.reports.tables import Table

TOKEN, CONNECTIONS = secrets.token_hex(16), 32
ACT = "/act", {"observation": [0.01, 0.02, 0.03, 0.04]}
ECHO = """
import signal, sys
from rl_platform.cluster.connection import connected

with connected(dashboard=False, announce=print):
    from ray import serve
    from starlette.responses import JSONResponse

    @serve.deployment(max_ongoing_requests=100, logging_config={"enable_access_log": False})
    async def echo(request):
        return JSONResponse(await request.json())

    quiet = {"log_level": "ERROR", "enable_access_log": False}
    serve.start(http_options={"host": "127.0.0.1", "port": int(sys.argv[-1])}, logging_config=quiet)
    serve.run(echo.bind())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print("Serving", flush=True)
    signal.pause()
"""


class Server(NamedTuple):
    port: int
    process: psutil.Process


@contextmanager
def started(*command: object) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    words, variables = [*map(str, command), "--port", str(port)], os.environ | {"RLP_TOKEN": TOKEN}
    with psutil.Popen(
        words, stdout=-1, text=True, env=variables | {"RAY_ADDRESS": "local"}
    ) as child:
        try:
            next(line for line in child.stdout if line.startswith("Serving"))
            yield Server(port, child)
        finally:
            child.terminate()


def load(server: Server, route: str, body: dict, count: int, connections: int) -> np.ndarray:
    """Each request's seconds. The client is bare, since it shares the cores with the server."""
    content, seconds = json.dumps(body), []
    head = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {len(content)}"
    request = f"POST {route} HTTP/1.1\r\n{head}\r\n\r\n{content}".encode()

    async def caller() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        for _ in range(count // connections):
            began = time.perf_counter()
            writer.write(request)
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            answer = await reader.readexactly(int(headers.split(b"content-length:")[1].split()[0]))
            assert headers.startswith(b"http/1.1 200"), answer
            seconds.append(time.perf_counter() - began)
        writer.close()

    async def callers() -> None:
        await asyncio.gather(*(caller() for _ in range(connections)))

    asyncio.run(callers())
    return np.array(seconds)


def measured(name: str, server: Server, connections: int) -> list[str]:
    load(server, *ACT, 320, connections)
    began = time.perf_counter()
    seconds = load(server, *ACT, 1000 if connections == 1 else 6400, connections)
    rate, percentiles = (
        len(seconds) / (time.perf_counter() - began),
        np.percentile(seconds, [50, 99]),
    )
    return [name, str(connections), f"{rate:,.0f}", *(f"{1000 * each:.1f}" for each in percentiles)]


def main(requests: int = 100_000) -> None:
    with started(sys.executable, "-c", ECHO) as echo:
        rows = [measured("echo", echo, connections) for connections in (1, CONNECTIONS)]
    with training("ppo-cartpole", "--steps=5000") as run, started(RLP, "serve", run.path) as ours:
        rows += [measured("ours", ours, connections) for connections in (1, CONNECTIONS)]
        print(Table("One replica", ["server", "callers", "requests/s", "p50 ms", "p99 ms"], rows))
        memory = [memory_mb(ours.process)]
        for _ in range(4):
            load(ours, *ACT, requests // 4, CONNECTIONS)
            memory.append(memory_mb(ours.process))
        print(f"MB over {requests:,} requests: {', '.join(f'{each:,.0f}' for each in memory)}")
    with started(RLP, "serve", "general", "--scenario", "national") as rail:
        seconds = load(rail, "/dispatch", {}, 5, 1)
        print(
            f"A dispatch on national: {np.median(seconds):.2f} s, and at most {seconds.max():.2f}"
        )


if __name__ == "__main__":
    typer.run(main)
