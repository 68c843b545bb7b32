"""Places the driver's lines within their second, from the order of the lines and the durations that they print.

Spark's default layout has whole seconds, which would stack every short task of a second on one instant.
"""

import numpy as np

from logscope.reduce.arrays import count_by, key, latest_before, lookup, search
from logscope.reduce.events import Events
from logscope.reduce.rows import Rows
from logscope.schema.jit import loop
from logscope.schema.nulls import NULL, Ints, pick


def refine_times(events: Events) -> None:
    def driver_rows(*kinds: str) -> Rows:
        rows = events.of(*kinds).keeping("time")
        return rows.where((rows["in_driver"] == 1) & (rows["time"] != NULL))

    task_starts, task_ends = driver_rows("task_started"), driver_rows("task_finished")
    stage_starts, stage_ends = driver_rows("stage_submitted"), driver_rows("stage_finished", "stage_failed")
    job_starts, job_ends = driver_rows("job_requested"), driver_rows("job_finished")
    segments = len(events.segments)
    precise = sum(
        count_by(rows["segment"], rows["time"] // 1000 * 1000 != rows["time"], segments)
        for rows in (task_ends, stage_ends, job_ends)
    )
    if not np.any((precise == 0) & (events.by_segment["in_driver"] == 1)):
        return

    def opened_at(starts: Rows, ends: Rows, name: str) -> Ints:
        groups, wanted = key(starts["app"], starts[name]), key(ends["app"], ends[name])
        if name == "task_id":
            return lookup(groups, starts["order"], wanted)
        return pick(starts["order"], latest_before(groups, starts["order"], wanted, ends["order"]))

    spans = (
        (task_starts, task_ends, "task_id"),
        (stage_starts, stage_ends, "stage_id"),
        (job_starts, job_ends, "call_site"),
    )
    parts = [rows for starts, ends, _ in spans for rows in (starts, ends)]
    orders = np.concatenate([rows["order"] for rows in parts])
    in_order = np.argsort(orders, kind="stable")
    orders, stamps = orders[in_order], np.concatenate([rows["time"] for rows in parts])[in_order]
    del in_order
    openers, durations = np.full(len(orders), -1), np.zeros(len(orders), dtype=np.int64)
    for starts, ends, name in spans:
        opened, printed, closed = opened_at(starts, ends, name), ends["duration_ms"], ends["order"]
        usable = (opened != NULL) & (opened < closed) & (printed >= 0)
        places = search(orders, closed[usable])
        openers[places], durations[places] = search(orders, opened[usable]), printed[usable]
    events.refine_times(orders, _earliest_times(stamps, openers, durations))


@loop
def _earliest_times(stamps: Ints, openers: Ints, durations: Ints) -> Ints:
    """The earliest time for each line that keeps it in its second, after the line before, and its span's length."""
    times = stamps.copy()
    for sweep in range(3):
        for line in range(len(times)):
            stamp, opener = stamps[line], openers[line]
            if stamp % 1000:
                continue
            time = times[line]
            if line and stamps[line - 1] == stamp:
                time = max(time, times[line - 1])
            # A span whose stamps contradict its length was paired wrongly, or the clock jumped.
            if opener >= 0 and abs(stamp - stamps[opener] - durations[line]) < 1100:
                time = max(time, times[opener] + durations[line])
                if sweep < 2 and stamps[opener] % 1000 == 0:
                    times[opener] = min(
                        max(times[opener], min(time, stamp + 999) - durations[line]), stamps[opener] + 999
                    )
            times[line] = min(time, stamp + 999)
    return times
