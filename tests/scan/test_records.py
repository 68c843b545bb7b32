import pandas as pd
import pytest

from logscope import LogscopeError, load

from support.lines import banner, log, recorded, task_lost
from support.runs import fixture_files, fixture_run, load_text, write_logs


def test_a_stack_trace_belongs_to_its_record_and_program_output_does_not():
    events = load_text(
        log(
            banner(),
            "rows: 12",
            "rows: 13",
            task_lost(1, 0, "java.io.IOException: gone"),
            "\tat Etl.read(Etl.scala:3)",
            "",
            "Caused by: java.net.SocketException: reset",
            "",
            (2, "INFO Mystery: who knows"),
        )
    ).events
    assert list(zip(events["line"], events["kind"], strict=True)) == [
        (1, "spark_version"),
        (2, "other"),
        (4, "task_lost"),
        (9, "other"),
    ]
    assert events["message"][1] == "rows: 12\nrows: 13"
    assert events["message"][2].endswith(
        "gone\n\tat Etl.read(Etl.scala:3)\n\nCaused by: java.net.SocketException: reset"
    )
    assert events["time"][1] is pd.NaT
    assert (events["task_id"][2], events["executor_id"][2], events["level"][2]) == (0, "1", "WARN")
    assert events["job_id"].isna().all()


def test_every_timestamped_line_is_an_event_on_its_own_line():
    text = recorded("spark-4.3.0-streaming")
    stamped = [number for number, line in enumerate(text.split("\n"), start=1) if line.startswith("26/12/25 ")]
    events = fixture_run("spark-4.3.0-streaming").events
    assert list(events["line"][events["time"].notna()]) == stamped


@pytest.mark.parametrize(
    "before", ["[Stage 0:>     (0 + 4) / 8]", "\r[Stage 0:>     (0 + 4) / 8]\r    \r", "scala> ", "Epoch 3 ", "\b\b\b"]
)
def test_a_record_can_start_in_mid_line(before):
    run = load_text(log(banner()) + before + log(task_lost(1, 7, "TaskKilled (x)")))
    assert (run.tasks["task_id"][0], run.tasks["line"][0]) == (7, 2)


def test_interleaved_streams_keep_their_own_stack_traces():
    driver, executor = "[pod/etl-driver/spark] ", "[pod/etl-exec-1/spark] "
    text = "".join(
        [
            driver + log(task_lost(1, 0, "java.io.IOException: gone")),
            executor + log((1, "INFO Executor: Running task 0.1 in stage 0.0 (TID 1)")),
            f"{driver}\tat Etl.read(Etl.scala:3)\n",
        ]
    )
    run = load_text(text)
    assert list(run.sources["role"]) == ["driver", "executor"]
    assert run.events["message"][0].endswith("Etl.scala:3)")
    assert len(run.events) == 2


def test_events_of_gives_all_the_fields_of_a_kind():
    run = fixture_run("spark-2.4.8-cache-eviction")
    stored = run.events_of("block_stored").iloc[0]
    assert "Block broadcast_0 stored as values in memory (estimated size 8.8 KB, free 58.4 MB)" in recorded(
        "spark-2.4.8-cache-eviction"
    )
    assert (stored["block_id"], stored["size_bytes"], stored["free_bytes"]) == (
        "broadcast_0",
        round(8.8 * 1024),
        round(58.4 * 2**20),
    )
    assert "exit_code" in run.events_of("yarn_final_status").columns
    with pytest.raises(LogscopeError, match="did you mean 'task_finished'"):
        run.events_of("task_finishd")


def test_an_event_log_has_events_too():
    run = fixture_run("spark-2.4.8-healthy-etl", "eventlog")
    assert len(run.events) == recorded("spark-2.4.8-healthy-etl", "eventlog").count("\n")
    assert run.events["duration_ms"][run.events["kind"] == "task_finished"].sum() == run.tasks["duration_ms"].sum()
    assert run.events_of("task_metrics")["gc_ms"].sum() == 312


def test_events_of_a_rewritten_file_is_an_error():
    [path] = write_logs({"run.log": fixture_files("spark-3.5.10-skew")[0].read_bytes()})
    run = load(path)
    path.write_text(log(banner()))
    with pytest.raises(LogscopeError, match=r"run\.log"):
        _ = run.events


def test_a_warning_that_begins_on_the_next_line_is_grouped_by_that_line():
    run = load_text(log(banner(), (1, "WARN Conf: \nOption 3 is old.\nUse another."), (1, "WARN Conf: \nNo keys.")))
    assert run.unrecognised["template"].tolist() == ["Option # is old.", "No keys."]


def test_unknown_warnings_are_grouped_by_template():
    run = load_text(
        log(
            banner(),
            *((at, f"WARN Pool: Waited {at} ms for /data/p{at}") for at in range(3)),
            (4, "ERROR Pool: Gave up"),
            (5, "INFO Pool: fine"),
        )
    )
    assert run.unrecognised[["level", "template", "count", "line"]].to_numpy().tolist() == [
        ["ERROR", "Gave up", 1, 5],
        ["WARN", "Waited # ms for #", 3, 2],
    ]
    assert run.sources[["records", "recognised"]].to_numpy().tolist() == [[6, 1]]


def test_it_says_what_the_log_level_hides():
    assert "above INFO" in fixture_run("spark-3.5.10-warn-progress-bar").warnings[0]
    assert fixture_run("spark-3.5.10-warn-progress-bar", "driver.log", "eventlog").warnings == []
    assert fixture_run("spark-3.5.10-skew").warnings == []


def test_hard_wrapped_lines_get_a_warning():
    wrapped = "".join(
        f"{line[at : at + 80]}\n"
        for line in recorded("spark-3.5.10-skew").splitlines()
        for at in range(0, len(line), 80)
    )
    assert "hard-wrapped at 80" in load_text(wrapped).warnings[0]


def test_an_indented_metric_is_no_stack_frame():
    run = load_text("Training\n\tat step 5 loss: 0.41\n\tat step 6 loss: 0.31\n")
    assert run.metrics["value"].tolist() == [0.41, 0.31]


@pytest.mark.parametrize(
    "wrapper",
    [
        "pyspark.errors.exceptions.captured.PythonException: An exception was thrown from the Python worker:",
        "RuntimeError: The reader gave up:",
    ],
)
def test_a_traceback_after_an_exception_that_ends_in_a_colon_is_its_cause(wrapper):
    opening = "Traceback (most recent call last):"
    outer = opening, '  File "/job/orders.py", line 12, in <module>', wrapper
    inner = opening, '  File "/job/orders.py", line 10, in <lambda>', "KeyError: 'CHF'"
    run = load_text(log(banner(), *outer, *inner))
    assert run.events["line"].tolist() == [1, 2]
    assert "KeyError: 'CHF'" in run.findings["title"][0]
