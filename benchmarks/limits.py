"""At the default limits: how soon input past each is refused, and how long a huge transfer stalls another's poll."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import orjson

from benchmarks.caller import Caller
from benchmarks.timing import print_header, print_row, timed, under
from fitq_schemas.settings import Settings
from tests.oversized import CASES, JSON
from tests.samples import ARROW, CSV, noise_table, small_fit
from tests.stack import Up

SPARE_BYTES = 10**9


def time_refusals(up, settings):
    def refuse(name, path, content_type, body, status=413):
        start = time.perf_counter()
        answer = Caller(up.api.base_url.port).send("POST", path, body, {"Content-Type": content_type})
        wrong = "" if answer[0] == status else f", MISSED: {answer[0]} in place of {status}"
        print_row(name, under(time.perf_counter() - start, 1) + wrong)

    processes = up.descendants(" api ") + up.descendants("spawn_main")
    cap = max(process.memory_info().data for process in processes) + SPARE_BYTES
    for process in processes:
        process.rlimit(resource.RLIMIT_DATA, (cap, cap))
    print_header("Past the limit", "Refused in, sending included")
    pieces = [b" " * 10**6] * (settings.max_body_bytes // 10**6 + 1)
    refuse("body", "/v1/datasets", "text/csv", b"".join(pieces))
    refuse("chunked body", "/v1/datasets", "text/csv", iter(pieces))
    refuse("deep JSON", "/v1/jobs", JSON, b"[" * 10**7, 400)
    for name, (_, make) in CASES.items():
        refuse(name, *make(settings))


def _worst_poll(port, path, done):
    caller, worst = Caller(port), 0
    while not done.exists():
        worst = max(worst, timed(lambda: caller.call("GET", path)))
        time.sleep(0.005)
    done.unlink()
    return worst


def time_stalls(up, folder):
    caller = Caller(up.api.base_url.port)
    small = f"/v1/jobs/{caller.run(small_fit())['id']}"
    wide = {"dataset": up.api.upload(noise_table(20, 19_000), ARROW)["id"]}
    ridge = {"alpha": 0, "lambdas": [1.01**power for power in range(1000)]}
    bulky = orjson.dumps(small_fit(ridge, data=wide, include=["path_coefficients"]))
    row = ",".join(f"{1 / (j + 3):.17f}" for j in range(100)) + "\n"
    text = ",".join(f"x{j}" for j in range(100)) + "\n" + row * 200_000
    transfers = {
        "400 MB of CSV": ("/v1/datasets", text.encode(), {"Content-Type": "text/csv"}),
        "400 MB of Arrow": ("/v1/datasets", noise_table(500_000, 99), {"Content-Type": ARROW}),
        "400 MB of JSON": ("/v1/datasets", orjson.dumps({"columns": {f"x{j}": [1 / 7] * 200_000 for j in range(100)}})),
        "a result of 400 MB": ("/v1/jobs", bulky, {"Prefer": "wait=60"}),
    }
    print_header("During", "Slowest poll of another caller")
    with ProcessPoolExecutor(1) as other:
        for name, arguments in transfers.items():
            worst = other.submit(_worst_poll, caller.port, small, folder / "done")
            status, _ = caller.send("POST", *arguments)
            (folder / "done").touch()
            assert status in (200, 201)
            print_row(name, under(worst.result(), 0.2))


def main(_):
    with tempfile.TemporaryDirectory() as folder, Up(Path(folder), workers=2) as up:
        time_stalls(up, Path(folder))
        up.api.upload(CSV)
        time_refusals(up, Settings())
