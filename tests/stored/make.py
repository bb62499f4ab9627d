"""Freeze a sample of what this release stores: `python -m tests.stored.make`. Run it once for each format version.

The sample is every Redis key, beside what the API answered about it.
"""

import gzip
import json
import tempfile
from pathlib import Path

from fitq_schemas.kinds import KIND_NAMES
from fitq_store.scripts import FORMAT
from tests.cluster import Cluster
from tests.samples import COLUMNS

FOLDER = Path(__file__).parent
NEW = {"data": {"columns": {"x": [0.3, 2.2], "g": ["b", "a"]}}}
# Latin-1 maps bytes to characters one for one.
BYTES = "latin-1"


def dump(redis):
    read = {
        b"string": redis.get,
        b"hash": lambda name: [word for pair in redis.hgetall(name).items() for word in pair],
        b"set": lambda name: sorted(redis.smembers(name)),
        b"list": lambda name: redis.lrange(name, 0, -1),
        b"zset": lambda name: [
            word for member, score in redis.zrange(name, 0, -1, withscores=True) for word in (score, member)
        ],
    }
    names = [name for name in sorted(redis.scan_iter()) if redis.ttl(name) < 0]
    return [(name, redis.type(name), read[redis.type(name)](name)) for name in names]


def restore(redis, keys):
    commands = {"string": "SET", "hash": "HSET", "set": "SADD", "list": "RPUSH", "zset": "ZADD"}
    for name, kind, value in keys:
        words = [str(word).encode(BYTES) for word in (value if isinstance(value, list) else [value])]
        redis.execute_command(commands[kind], name, *words)


def fill(cluster):
    api, worker = cluster.api(), cluster.worker()
    columns = COLUMNS | {"g": list("ab") * 10, "yes": [0, 0, 1, 0, 1] * 4}
    dataset = api.upload(json.dumps({"columns": columns}), "application/json", retention="forever")
    kept = {"retention": "forever", "seed": 1}
    shared = {"data": {"dataset": dataset["id"]}, "response": "y", "predictors": ["x"]} | kept
    fits = [shared | {"model": {"kind": kind}} for kind in KIND_NAMES] + [
        shared
        | {"model": {"kind": "ols", "terms": "quadratic"}, "predictors": ["x", "g"], "data": {"columns": columns}},
        shared | {"model": {"kind": "lasso", "family": "binomial", "cv": {"folds": 3}}, "response": "yes"},
    ]
    batch = fits[1] | {"task": "monte_carlo", "repetitions": 10}
    comparison = shared | {"task": "compare", "models": {kind: {"kind": kind} for kind in ("ols", "spline")}}
    jobs = [api.run(request) for request in [*fits, batch, comparison]]
    jobs.append(api.run({"task": "predict", "fit": jobs[0]["id"]} | NEW | kept))
    predictions = {job["id"]: api.post(f"/v1/jobs/{job['id']}/predict", json=NEW).json() for job in jobs[: len(fits)]}
    worker.stop()
    queued = [api.submit(job["spec"])["id"] for job in (jobs[0], *jobs[-3:])]
    ended = [api.job(job) for job in jobs]
    return {
        "dataset": dataset,
        "ended": ended,
        "predictions": predictions,
        "queued": queued,
        "keys": dump(cluster.redis.client),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        text = json.dumps(fill(cluster), default=lambda value: value.decode(BYTES))
    with (FOLDER / f"format-{FORMAT}.json.gz").open("xb") as file:
        file.write(gzip.compress(text.encode(), mtime=0))
