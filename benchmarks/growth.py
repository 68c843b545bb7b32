"""Logs that grow in one respect each, to show that no step is quadratic in it."""

import re
from collections.abc import Iterator
from itertools import count

from generate import FIXTURES, IN_JOBS, Tile, huge_stages, many_stages

_BYTES_FOR_A_STAGE, _BYTES_FOR_A_TASK = 9_300, 500
_TASKS_FOR_AN_EXECUTOR = 8
_FAILED_RUN = FIXTURES / "spark-2.4.8-python-exception/driver.log"


def lines(number: int) -> Iterator[str]:
    """A short run whose program prints a great deal."""
    first, _, rest = _FAILED_RUN.read_text().partition("Starting job")
    head, _, header = first.rpartition("\n")
    yield head + "\n"
    yield from (
        f"{header}Read record {record} of the nightly extract from the landing area\n" for record in range(number)
    )
    yield f"{header}Starting job{rest}"


def executors(number: int) -> Iterator[str]:
    """A few huge stages, with their tasks dealt out to executors on hosts of their own."""

    def moved(task: re.Match[str]) -> str:
        executor = int(task["id"]) % number
        return f"{task['before']}host-{executor}{task['between']}executor {executor}"

    local = re.compile(r"(?P<before>\(TID (?P<id>\d+)\) .*?)localhost(?P<between>,| \()executor driver")
    return (local.sub(moved, piece) for piece in huge_stages(number * _TASKS_FOR_AN_EXECUTOR * _BYTES_FOR_A_TASK))


def applications(number: int) -> Iterator[str]:
    """One failed run after another."""
    text = _FAILED_RUN.read_text()
    tile = Tile(text, IN_JOBS)
    later = {"stamp": tile.steps()["stamp"]}
    return (re.sub(r"local-\d+", f"local-{10**12 + copy}", tile.shifted(later, copy)) for copy in range(number))


def stages(number: int) -> Iterator[str]:
    return many_stages(number * _BYTES_FOR_A_STAGE)


def distinct_stages(number: int) -> Iterator[str]:
    """Most have a call site of their own, as in a generated program with no loop."""
    for copy, piece in zip(count(1), stages(number)):
        yield piece.replace("workloads.py:", f"workloads.py:{copy}0")
