"""The limits, on a real HTTP server whose replica answers when the test lets it."""

import asyncio
import socket
from contextlib import asynccontextmanager, closing

import aiohttp
from gymnasium.spaces import Discrete

from rl_platform.serving import gateway
from rl_platform.serving.messages import MOST_BYTES
from rl_platform.serving.server import http_server
from served import service_for

GOOD = {"observation": 1}


class Replica:
    def __init__(self):
        self.service, self.asked = service_for([Discrete(2)], [Discrete(2)]), 0
        self.may_answer, self.is_lost = asyncio.Event(), False

    async def ask(self, route, body):
        self.asked += 1
        await self.may_answer.wait()
        if self.is_lost:
            raise ConnectionError
        return self.service.act([body])[0]


@asynccontextmanager
async def served():
    replica, listener = Replica(), socket.create_server(("127.0.0.1", 0))
    app = gateway.Gateway(replica.service, replica.ask, "secret", 1)
    server = http_server(app)
    running = asyncio.create_task(server.serve([listener]))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with aiohttp.ClientSession(url, headers={"Authorization": "Bearer secret"}) as client:
        yield client, replica, app
    server.should_exit = True
    await running


async def status(request):
    async with request as response:
        assert (await response.json())["version"] == "v"
        return response.status


def in_a_loop(test):
    return lambda monkeypatch: asyncio.run(test(monkeypatch))


@in_a_loop
async def test_only_health_needs_no_token(monkeypatch):
    async with served() as (client, replica, app):
        for header in ("", "Bearer", "Bearer secre", "Bearer sécret", "Basic secret"):
            wrong = {"Authorization": header}
            assert await status(client.post("/act", json=GOOD, headers=wrong)) == 401
            for path in ("/metrics", "/openapi.json", "/nowhere"):
                assert await status(client.get(path, headers=wrong)) == 401
            assert await status(client.get("/health", headers=wrong)) == 200
        assert await status(client.get("/nowhere")) == 404
        assert await status(client.get("/act")) == 405
        assert replica.asked == 0
        app.running = 0
        assert await status(client.get("/health")) == 503
        metrics = await (await client.get("/metrics")).text()
        assert 'rlp_request_seconds_count{route="act",status="401"} 5.0' in metrics
        assert "nowhere" not in metrics


@in_a_loop
async def test_a_body_too_large_or_too_slow_reaches_no_replica(monkeypatch):
    async def chunks(count, pause_s=0):
        for _ in range(count):
            yield bytes(MOST_BYTES // 8)
            await asyncio.sleep(pause_s)

    async with served() as (client, replica, _):
        stated = {"Content-Length": str(MOST_BYTES + MOST_BYTES // 8)}
        assert await status(client.post("/act", data=chunks(9), headers=stated)) == 413
        assert await status(client.post("/act", data=chunks(9))) == 413
        monkeypatch.setattr(gateway, "UPLOAD_TIMEOUT_S", 0.05)
        assert await status(client.post("/act", data=chunks(2, 60))) == 408
        assert replica.asked == 0


@in_a_loop
async def test_overload_a_stall_and_a_lost_replica_get_503_and_pass(monkeypatch):
    async with served() as (client, replica, _):

        def post():
            return asyncio.create_task(status(client.post("/act", json=GOOD)))

        monkeypatch.setattr(gateway, "ACTING", gateway.Limits(3, 0.05))
        assert await post() == 503
        monkeypatch.setattr(gateway, "ACTING", gateway.Limits(3, 600))
        held = [post() for _ in range(3)]
        while replica.asked < 4:
            await asyncio.sleep(0.01)
        assert await post() == 503
        assert await status(client.get("/health")) == 200
        replica.may_answer.set()
        assert await asyncio.gather(*held) == [200] * 3
        replica.is_lost = True
        assert await post() == 503
        replica.is_lost = False
        assert await post() == 200


@in_a_loop
async def test_headers_that_never_finish_lose_their_connection_and_a_slow_answer_does_not(
    monkeypatch,
):
    monkeypatch.setattr("rl_platform.serving.server.HEADERS_TIMEOUT_S", 0.3)
    whole, unfinished = b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n", b"POST /act HTTP/1.1\r\nHost"

    async def closes(*parts):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for part in parts:
            writer.write(part)
            await asyncio.sleep(0.05)
        with closing(writer):
            return (await asyncio.wait_for(reader.read(), 60)).count(b"200 OK")

    async with served() as (client, replica, _):
        async with client.get("/health") as response:
            port = response.url.port
        slow = asyncio.create_task(status(client.post("/act", json=GOOD)))
        answers = await asyncio.gather(closes(), closes(unfinished), closes(whole, unfinished))
        assert answers == [0, 0, 1]
        replica.may_answer.set()
        assert await slow == 200
