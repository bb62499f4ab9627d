"""Run mixed jobs while killing processes at random. None may be lost, written twice, or come out differently."""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.cluster import Cluster, free_port
from tests.samples import ARROW, noise_table, small_fit
from tests.stack import wait_for

VICTIMS = ("child", "worker", "API", "Redis")
CALLERS = 8
BATCH_SHARE = 0.05
SECONDS_BETWEEN_KILLS = 2.5
SHAPES = [(60, 5), (300, 30), (40, 300), (20_000, 40), (400, 200)]


def mixed_requests(api, count, rng):
    tables = [{"dataset": api.upload(noise_table(*shape), ARROW)["id"]} for shape in SHAPES]

    def request(seed):
        model = rng.choice([{}, {"alpha": 0.5}, {"alpha": 0}, {"measure": "mae"}, {"kind": "ols"}])
        data = rng.choice([{}, {"where": {"x": 1}}, *({"data": table} for table in tables)])
        if rng.random() < BATCH_SHARE:
            vary = {"by": rng.choice(["seed", "bootstrap"])}
            return small_fit(data=tables[1], seed=seed, task="monte_carlo", repetitions=600, vary=vary)
        return small_fit(model, seed=seed, **data)

    return [request(seed) for seed in range(count)]


def until_answered(api, method, path, **options):
    """A careful caller repeats a request whose answer it did not get."""
    while True:
        with suppress(httpx.TransportError):
            if (reply := api.request(method, path, **options)).status_code != 503:
                return reply.raise_for_status().json()
        time.sleep(0.05)


def run_one(api, request, key):
    job = until_answered(api, "POST", "/v1/jobs", json=request, headers={"Idempotency-Key": key})
    deadline = time.monotonic() + 120
    while not job["finished_at"] and time.monotonic() < deadline:
        job = until_answered(api, "GET", f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=5"})
    return job


class Chaos:
    def __init__(self, cluster):
        self.cluster, self.port = cluster, free_port()
        self.server = cluster.start("api", "--port", self.port)
        self.workers = [cluster.worker(), cluster.worker()]

    def kill(self, victim, rng):
        place = rng.randrange(len(self.workers))
        if victim == "child":
            children = wait_for(lambda: [child for worker in self.workers for child in worker.fitting_processes()])
            with suppress(psutil.NoSuchProcess):
                rng.choice(children).kill()
        elif victim == "worker":
            self.workers[place].stop(signal.SIGKILL)
            self.workers[place] = self.cluster.worker()
        elif victim == "API":
            self.server.stop(signal.SIGKILL)
            self.server = self.cluster.start("api", "--port", self.port)
        else:
            self.cluster.redis.kill()
            time.sleep(rng.random())
            self.cluster.redis.start()


def soak(folder, jobs, kills, seed):
    """Counts of what went wrong, which should all be 0, and of what happened."""
    rng = random.Random(seed)
    with Cluster(folder) as cluster, ThreadPoolExecutor(CALLERS) as callers:
        chaos = Chaos(cluster)
        api = chaos.server.connect()
        api.until_ready(2)
        requests = mixed_requests(api, jobs, rng)
        calm = list(callers.map(lambda place: run_one(api, requests[place], f"calm {place}"), range(jobs)))

        victims = [VICTIMS[turn % len(VICTIMS)] for turn in range(kills)]
        rng.shuffle(victims)
        running = []
        for turn, victim in enumerate(victims):
            # Each kill falls while a fresh share of the jobs is under way.
            share = range(jobs * turn // kills, jobs * (turn + 1) // kills)
            running += [callers.submit(run_one, api, requests[place], f"rough {place}") for place in share]
            running[share[rng.randrange(len(share) // 2 + 1)]].result()
            chaos.kill(victim, rng)
            time.sleep(rng.uniform(0, SECONDS_BETWEEN_KILLS))
        rough = [future.result() for future in running]

        later = [until_answered(api, "GET", f"/v1/jobs/{job['id']}") for job in rough]
        metrics = api.metrics()
        endings = sum(count for name, count in metrics.items() if name.startswith("fitq_ended_jobs_total"))
        faults = {
            "lost": sum(not job["finished_at"] for job in rough),
            "accepted twice": int(metrics["fitq_accepted_jobs_total"]) - 2 * jobs,
            "written twice": int(endings) - 2 * jobs + sum(a != b for a, b in zip(rough, later, strict=True)),
            "different": sum(
                (a["result"], a["error"]) != (b["result"], b["error"]) for a, b in zip(calm, rough, strict=True)
            ),
        }
        happened = {
            "killed": dict(Counter(victims)),
            "outcomes": dict(Counter(job["error"]["code"] if job["error"] else job["status"] for job in rough)),
            "retries": int(metrics["fitq_retries_total"]),
        }
        return faults, happened


def main(arguments):
    parser = argparse.ArgumentParser(prog="benchmarks/run soak", description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        faults, happened = soak(Path(folder), **vars(parser.parse_args(arguments)))
    for name, value in (happened | faults).items():
        print(f"{name}: {value}")
    if any(faults.values()):
        sys.exit(1)
