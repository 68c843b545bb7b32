"""The command guesses how much memory a log will need, so as to fetch it while Python starts."""

import gzip
import os

import pytest

from logscope.cli import heap

from support.lines import recorded


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)], ids=["plain", "gzip"])
def test_the_guess_follows_the_tasks(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(heap, "_LARGE_FILE_BYTES", 0)
    monkeypatch.setattr(heap, "_MOST_SCANNING_BYTES", 0)
    text = recorded("spark-2.4.8-healthy-etl") * 30
    (tmp_path / "log").write_bytes(pack(text.encode()))
    expected = heap._BYTES_FOR_A_TASK * text.count("Starting task")
    assert heap._needed_bytes(str(tmp_path / "log")) == pytest.approx(expected, rel=0.2)


def test_other_arguments_need_nothing_and_no_pipe_is_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(heap, "_LARGE_FILE_BYTES", 0)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "bad.gz").write_bytes(b"\x1f\x8b and no more of it")
    arguments = ["analyze", "-o", "a\0b", str(tmp_path), str(tmp_path / "pipe"), str(tmp_path / "bad.gz")]
    assert list(map(heap._needed_bytes, arguments)) == [0] * 6
