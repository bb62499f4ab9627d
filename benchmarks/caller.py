"""A light HTTP caller: on two cores, the caller's own work would otherwise count against the service."""

import asyncio
import time
from http.client import HTTPConnection

import orjson
import uvloop

WAIT = {"Prefer": "wait=60"}


class Caller:
    def __init__(self, port):
        self.port, self._connection = port, HTTPConnection("127.0.0.1", port, timeout=600)

    def send(self, method, path, body=None, headers=None):
        self._connection.request(method, path, body, {"Content-Type": "application/json"} | (headers or {}))
        reply = self._connection.getresponse()
        return reply.status, reply.read()

    def call(self, method, path, body=None, headers=None):
        status, answer = self.send(method, path, orjson.dumps(body) if isinstance(body, dict) else body, headers)
        assert status < 300, answer
        return orjson.loads(answer) if answer else None

    def run(self, request):
        return self.wait(self.call("POST", "/v1/jobs", request, WAIT))

    def wait(self, job):
        """The job, once it has succeeded. A service that knows no long polls is polled without a pause."""
        while job["status"] in ("queued", "running"):
            job = self.call("GET", f"/v1/jobs/{job['id']}", None, WAIT)
        assert job["status"] == "succeeded", job
        return job

    def answers_per_second(self, path, connections=16, seconds=3):
        async def poll():
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            count, end = 0, time.perf_counter() + seconds
            while time.perf_counter() < end:
                writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
                head = await reader.readuntil(b"\r\n\r\n")
                assert head.startswith(b"HTTP/1.1 200"), head
                await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
                count += 1
            writer.close()
            return count

        async def together():
            return await asyncio.gather(*(poll() for _ in range(connections)))

        return sum(uvloop.run(together())) / seconds
