"""Task slots: how many each executor has, and how many are busy over time."""

from typing import Final

import numpy as np

from logscope.reduce.arrays import Index, Table, count_by, keep, key, last_by, lookup, max_by, sort_order
from logscope.reduce.events import Events
from logscope.schema.jit import loop
from logscope.schema.nulls import NULL, Ints, coalesce, minus, pick

# The driver logs a task's end after the next one's start, so a level that holds for less of the time is an artefact.
_SHARE_OF_BUSY_TIME: Final = 0.1


def task_executor_rows(tasks: Table, executors: Table) -> Ints:
    keys = key(executors["app"], executors["executor_id"])
    return np.maximum(lookup(keys, np.arange(len(keys)), key(tasks["app"], tasks["executor_id"])), -1)


def add_slots(events: Events, executors: Table, tasks: Table, settings: Table) -> None:
    count, owners = len(executors["app"]), task_executor_rows(tasks, executors)
    is_task_cpus = settings["name"] == events.strings.code("spark.task.cpus")
    cpus = events.strings.numbers(settings["value"][is_task_cpus], r"^(?P<cpus>[1-9]\d{0,3})$")["cpus"]
    per_task = coalesce(lookup(settings["app"][is_task_cpus], cpus, executors["app"]), 1)
    slots = np.where(executors["cores"] == NULL, NULL, executors["cores"] // per_task)
    if (slots == NULL).any():
        slots = coalesce(slots, _most_at_once(events, tasks, owners, count))
    if (slots == NULL).any():
        slots = coalesce(slots, _sustained_levels(owners, tasks, count))
    executors["slots"] = slots


def _most_at_once(events: Events, tasks: Table, owners: Ints, count: int) -> Ints:
    """From the executors' own lines, which are in the true order."""
    lines = events.of("executor_task_started", "executor_task_finished", "executor_task_failed", "executor_task_killed")
    rows = Index(key(tasks["app"], tasks["task_id"])).find(key(lines["app"], lines["task_id"]))
    is_start, places = lines["kind"] == 0, np.arange(len(rows))
    starts, ends = (last_by(np.where(wanted, rows, -1), places, len(owners)) for wanted in (is_start, ~is_start))
    # A task with no end line still holds its slot only if nothing else says that it ended.
    ends[(ends == NULL) & (tasks["end"] == NULL)] = len(rows)
    usable = (owners >= 0) & (starts != NULL) & (ends > starts)
    changes = np.zeros(len(rows) + 1, dtype=np.int64)
    changes[starts[usable]], changes[ends[usable]] = 1, -1
    return _highest_levels(changes[:-1], pick(owners, rows), count)


@loop
def _highest_levels(changes: Ints, groups: Ints, count: int) -> Ints:
    levels, highest = np.zeros(count, dtype=np.int64), np.full(count, NULL)
    for at in range(len(changes)):
        if changes[at]:
            levels[groups[at]] += changes[at]
            highest[groups[at]] = max(highest[groups[at]], levels[groups[at]])
    return highest


def _levels(groups: Ints, starts: Ints, ends: Ints, weights: Ints | None = None) -> tuple[Ints, Ints, Ints]:
    """How many of each group's intervals are open after each moment that changes it."""
    usable = (groups >= 0) & (starts != NULL) & (ends > starts)
    weights = np.ones(len(groups), dtype=np.int64) if weights is None else weights
    if not usable.all():
        groups, starts, ends, weights = groups[usable], starts[usable], ends[usable], weights[usable]
    opening, closing = sort_order(groups, starts), sort_order(groups, ends)
    return _merge_changes(groups[opening], starts[opening], weights[opening], ends[closing], weights[closing])


@loop
def _merge_changes(groups: Ints, starts: Ints, added: Ints, ends: Ints, removed: Ints) -> tuple[Ints, Ints, Ints]:
    """The starts and the ends are each in order of group and then time."""
    room = np.empty((3, 2 * len(groups)), dtype=np.int64)
    owners, moments, levels = room[0], room[1], room[2]
    opened = closed = level = count = 0
    while closed < len(groups):
        group = groups[closed]
        if opened < len(groups) and groups[opened] == group and starts[opened] <= ends[closed]:
            moment, level, opened = starts[opened], level + added[opened], opened + 1
        else:
            moment, level, closed = ends[closed], level - removed[closed], closed + 1
        if not count or moments[count - 1] != moment or owners[count - 1] != group:
            count += 1
        owners[count - 1], moments[count - 1], levels[count - 1] = group, moment, level
    return owners[:count], moments[:count], levels[:count]


def _sustained_levels(owners: Ints, tasks: Table, count: int) -> Ints:
    groups, moments, levels = _levels(owners, tasks["start"], tasks["end"])
    held = np.where(levels > 0, np.diff(moments, append=moments[-1:]), 0)
    order = np.lexsort((-levels, groups))
    groups, levels, held = groups[order], levels[order], held[order]
    totals = np.bincount(groups, weights=held, minlength=count)
    at_least_this_level = np.cumsum(held) - (np.cumsum(totals) - totals)[groups]
    sustained = max_by(np.where(at_least_this_level >= _SHARE_OF_BUSY_TIME * totals[groups], groups, -1), levels, count)
    return coalesce(sustained, np.where(count_by(owners, owners >= 0, count) > 0, 1, NULL))


def open_ended(tasks: Table, executors: Table, apps: Table) -> Ints:
    """Each task's end. One that never ends holds its slot until its executor or the log does."""
    last_times = apps["last_time"][tasks["app"]]
    return coalesce(tasks["end"], pick(executors["removed"], task_executor_rows(tasks, executors)), last_times)


def reduce_cores(tasks: Table, executors: Table, apps: Table) -> Table:
    first_times = apps["start"][executors["app"]]
    up = (
        coalesce(executors["added"], first_times),
        coalesce(executors["removed"], apps["last_time"][executors["app"]] + 1),
    )
    busy = _levels(tasks["app"], tasks["start"], open_ended(tasks, executors, apps))
    available = _levels(executors["app"], *up, weights=coalesce(executors["slots"], 0))
    groups, moments = np.append(busy[0], available[0]), np.append(busy[1], available[1])
    order = sort_order(groups, moments)
    is_busy = order < len(busy[0])
    cores: Table = {"app": groups[order], "time": moments[order]}
    cores["busy"], cores["available"] = _carry_forward(
        np.append(busy[2], available[2])[order], is_busy.astype(np.int64)
    )
    # The overlap of one task's end with the next one's start is not an extra core.
    known = cores["available"] > 0
    cores["busy"] = np.where(known, np.minimum(cores["busy"], cores["available"]), cores["busy"])
    cores["available"][~known & (cores["busy"] > 0)] = NULL
    is_last = np.append((minus(cores["time"][1:], cores["time"][:-1]) != 0) | (np.diff(cores["app"]) != 0), True)
    return keep(cores, is_last[: len(order)])


@loop
def _carry_forward(levels: Ints, is_busy: Ints) -> tuple[Ints, Ints]:
    """Both levels at every moment. Each application's end brings them back to zero."""
    busy, available = np.empty_like(levels), np.empty_like(levels)
    busy_now = available_now = 0
    for at in range(len(levels)):
        if is_busy[at]:
            busy_now = levels[at]
        else:
            available_now = levels[at]
        busy[at], available[at] = busy_now, available_now
    return busy, available
