"""Experimental designs and simulated responses. Only numpy is needed, so that peers can import this too."""

from itertools import combinations, product

import numpy as np


def screening(factors=6):
    """A definitive screening design of 17 runs: Paley's conference matrix of order 8, its mirror, and a centre."""
    signs = np.array([0, 1, 1, -1, 1, -1, -1])
    conference = np.zeros((8, 8))
    conference[0, 1:], conference[1:, 0] = 1, -1
    conference[1:, 1:] = [np.roll(signs, shift) for shift in range(7)]
    return np.vstack([conference, -conference, np.zeros(8)])[:, :factors]


def central_composite():
    """Five factors in 29 runs: a half fraction, the face centres, and three replicates of the centre."""
    corners = np.array([row for row in product((-1, 1), repeat=5) if np.prod(row) > 0])
    return np.vstack([corners, np.eye(5), -np.eye(5), np.zeros((3, 5))])


def latin_hypercube(runs=60, factors=10):
    places = np.random.default_rng([runs, factors]).random((runs, factors)).argsort(axis=0)
    return 2 * places / (runs - 1) - 1


def quadratic(x):
    """Main effects, pairs and squares, in fitq's order, of factors that have mean 0 in the design."""
    return np.column_stack([*x.T, *(a * b for a, b in combinations(x.T, 2)), *x.T**2])


def response(x, seed=0):
    """Three main effects, an interaction and a square, with noise of sd about 0.6."""
    noise = 2 * np.random.default_rng(seed).random(len(x)) - 1
    return 50 + 4 * x[:, 0] - 3 * x[:, 1] + 2 * x[:, 2] + 2.5 * x[:, 0] * x[:, 1] - 3 * x[:, 2] ** 2 + noise


def as_columns(x, y):
    return {f"x{j + 1}": column.tolist() for j, column in enumerate(x.T)} | {"y": y.tolist()}


def with_levels(runs=30):
    """Three numeric factors, a four-level and a three-level one: the table, and the terms without first levels."""
    x = latin_hypercube(runs, 3)
    g, h = np.arange(runs) % 4, np.arange(runs) % 3
    y = response(x) + np.array([0, 2, -1, 0])[g] + 0.4 * h
    columns = as_columns(x, y) | {"g": ["abcd"[level] for level in g], "h": ["pqr"[level] for level in h]}
    return columns, np.column_stack([x, np.eye(4)[g, 1:], np.eye(3)[h, 1:]])


def reference_problems():
    """For each name: the table, fitq's `terms`, and the matrix of those terms."""
    designs = {"screening": screening(), "composite": central_composite(), "hypercube": latin_hypercube(40, 4)}
    problems = {name: (as_columns(x, response(x)), "quadratic", quadratic(x)) for name, x in designs.items()}
    columns, terms = with_levels()
    return problems | {"levels": (columns, "linear", terms)}
