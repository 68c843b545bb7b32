"""Values that go round pydantic must reach a command as typer alone would pass them."""

import functools
import os
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from logscope.cli.main import app, main
from logscope.cli.plain_values import PlainValuesCommand, PlainValuesGroup

from support.runs import fixture_files

LOG = str(fixture_files("spark-2.4.8-python-exception")[0])


def outcome(arguments, group=None, command=None):
    received = []
    recording = typer.Typer(cls=group)
    recording.callback()(lambda: None)
    for known in app.registered_commands:
        recording.command(cls=command)(functools.wraps(known.callback)(lambda **values: received.append(values)))
    result = CliRunner().invoke(recording, arguments)
    return result.exit_code, result.output, received


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("analyze a.log", 0),
        ("analyze a.log - é.log -o out/./x.html --json - --all --parsers a.toml --parsers b.toml --app 7", 0),
        ("analyze a.log --output= --layout= --config=a --config=b", 0),
        ("analyze", 2),
        ("analyze a.log -o", 2),
        ("analyze --help", 0),
        ("export a.log -o out --format csv", 0),
        ("export a.log -o out --format paper", 2),
        ("export a.log", 2),
        ("compare a.log b.log --markdown -", 0),
        ("compare a.log", 2),
        ("baseline a.log b.log -o b.json --keep 3 --size 1 --size 2.5", 0),
        ("baseline a.log -o b.json --keep 0", 2),
        ("gate a.log --baseline b.json --size 1e3", 0),
        ("gate a.log --size large", 2),
        ("watch - --interval 2", 0),
        ("fleet runs -o out --engine spark --workers 2", 0),
    ],
)
def test_commands_get_what_typer_alone_gives_them(line, code):
    expected = outcome(line.split())
    assert (expected[0], len(expected[2])) == (code, code == 0 and "--help" not in line)
    assert outcome(line.split(), PlainValuesGroup, PlainValuesCommand) == expected


@pytest.mark.parametrize("option", ["-o", "--parsers"])
def test_a_path_without_permission_to_read_is_refused(option, tmp_path, monkeypatch, capsys):
    (private := tmp_path / "private").write_text("kept")
    monkeypatch.setattr(os, "access", lambda path, mode: str(path) != str(private))  # root can read any file
    assert main(["analyze", LOG, option, str(private)]) == 2
    assert "is not readable" in capsys.readouterr().err
    assert private.read_text() == "kept"


def test_analyze_never_imports_pydantic(tmp_path):
    code = "import sys; from logscope.cli.main import main; sys.exit(main(sys.argv[1:]) or 'pydantic' in sys.modules)"
    arguments = ["analyze", LOG, "-o", tmp_path / "x.html"]
    assert subprocess.run([sys.executable, "-c", code, *arguments], check=False).returncode == 0


@pytest.mark.parametrize("option", ["--config", "--parsers"])
def test_a_file_that_cannot_be_read_is_named(option, tmp_path, capsys):
    assert main(["analyze", LOG, "--no-html", option, str(tmp_path)]) == 2
    assert str(tmp_path) in capsys.readouterr().err
