"""fitq as separate processes that share a Redis and nothing else, for tests that kill or cap them."""

import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

from redis import Redis, RedisError

from fitq_cli.redis_server import server_command
from tests.stack import Command, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class RedisServer:
    """Durable, as under `fitq up`, but also on a loopback port. `options` are Redis's own."""

    def __init__(self, folder, **options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        options = {"bind": "127.0.0.1", "port": self.port} | options
        extra = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", str(value))]
        self._command = [*server_command(folder, folder / "redis.sock", 2**32, durable=True), *extra]
        self.client = Redis(unix_socket_path=str(folder / "redis.sock"), password=options.get("requirepass"))
        self.start()

    def start(self):
        def answers():
            with suppress(RedisError):
                return self.client.ping()

        self.process = subprocess.Popen(self._command)
        wait_for(answers, what="Redis")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def names(self):
        return {name.decode() for name in self.client.scan_iter(count=1000)}


class Cluster(ExitStack):
    def __init__(self, folder, redis_options=None, **settings):
        super().__init__()
        self.folder, self.commands = folder, []
        self.redis = RedisServer(folder, **(redis_options or {}))
        self.callback(self.redis.kill)
        self.settings = {"redis_url": self.redis.url} | settings

    def start(self, *arguments, **settings):
        command = Command(self.folder / f"{len(self.commands)}.log", *arguments, **self.settings | settings)
        self.commands.append(command)
        self.callback(command.stop, signal.SIGKILL)
        return command

    def api(self, **settings):
        return self.start("api", "--port", 0, **settings).connect()

    def worker(self, processes=1, **settings):
        return self.start("worker", "--workers", processes, **settings)

    def logs(self):
        return "".join(command.log.read_text() for command in self.commands)
