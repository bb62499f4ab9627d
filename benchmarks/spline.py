"""Splines beside mgcv and mgcv-rust. `more` times other shapes and options in place of those with targets."""

import numpy as np

from benchmarks import rivals
from benchmarks.fits import print_fit, print_fit_header, time_peers

MGCV = [rivals.R, rivals.SCRIPTS / "spline_peer.R"]
# The discrete settings round x, and so fit a nearby model; they are timed all the same.
# The slowest goes first, since a peer that is far behind an earlier one is stopped.
PEERS = {
    "gam": (MGCV, ["GCV.Cp"]),
    "bam": (MGCV, ["discrete", "exact"]),
    "mgcv-rust": ([rivals.PYTHON, rivals.SCRIPTS / "spline_peer.py"], ["exact", "discrete"]),
}
# Rows, smooths, knots, rows to predict with standard errors; then the targets, and the peer of the round trip's.
TARGETS = [((10_000, 1, 10, 0), (5, 3), "gam"), ((1_000_000, 1, 10, 0), (20, 10), None)]
MORE = [(100, 1, 10, 0), (100_000, 1, 100, 0), (1_000, 5, 10, 0), (100_000, 5, 10, 0), (10_000, 1, 10, 200_000)]


def simulate(rows, smooths):
    rng = np.random.default_rng(rows)
    x = rng.normal(5, 2.5, (smooths, rows))
    return x, np.sin(x * np.linspace(1, 0.2, smooths)[:, None]).sum(axis=0) + rng.normal(size=rows)


def time_shape(rows, smooths, k, predicted, targets=(0, 0), trip_peer=None):
    (x, y), new = simulate(rows, smooths), simulate(predicted, smooths)[0]
    names = [f"x{j}" for j in range(smooths)]
    # gam needs minutes and gigabytes for the largest shapes, which are bam's to fit.
    peers = {name: peer for name, peer in PEERS.items() if name != "gam" or rows * smooths * k <= 10**6}
    label = f"Spline, n = {rows:,}, k = {k}" + f", {smooths} smooths" * (smooths > 1)
    print_fit(
        label + f", {predicted:,} predictions" * (predicted > 0),
        dict(zip(names, x, strict=True)) | {"y": y},
        {"model": {"kind": "spline", "smooths": [{"column": name, "k": k} for name in names]}},
        time_peers(peers, {"x": x, "y": y, "k": [k], "new": new}),
        targets,
        dict(zip(names, new, strict=True)) if predicted else None,
        trip_peer,
    )


def main(arguments):
    print_fit_header()
    for shape, targets, trip_peer in [(shape, (0, 0), None) for shape in MORE] if "more" in arguments else TARGETS:
        time_shape(*shape, targets, trip_peer)
