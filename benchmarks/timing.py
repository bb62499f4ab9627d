"""Timing, and printing figures as Markdown tables."""

import statistics
import time

SECONDS = 3


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(action, seconds=SECONDS, least=3):
    times = []
    while sum(times) < seconds or len(times) < least:
        times.append(timed(action))
    return statistics.median(times)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def ratio(achieved, target):
    verdict = f" ({'target' if achieved >= target else 'MISSED'} {target}x)" if target else ""
    return f"{achieved:.{1 if achieved < 100 else 0}f}x{verdict}"


def under(seconds, limit):
    return f"{duration(seconds)} ({'limit' if seconds <= limit else 'MISSED'} {duration(limit)})"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def is_picked(words, label):
    """Whether a suite's arguments choose this row. Without any, they choose all."""
    return not words or any(word in label for word in words)
