"""Status 1 is a verdict, so nothing else may exit with it."""

import os
import subprocess
import sys

import click
import pytest

from holdoutguard import Client

COMMAND = [sys.executable, "-m", "holdoutguard"]


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (ZeroDivisionError("oops"), 2, "unexpected ZeroDivisionError in test_exit_status.py"),
        (MemoryError(), 2, "unexpected MemoryError"),
        (EOFError(), 2, "unexpected EOFError"),
        (GeneratorExit(), 2, "unexpected GeneratorExit"),
        (click.FileError("a.csv"), 2, "a.csv"),
        (click.Abort(), 2, "Aborted"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_no_error_exits_with_1(cli, monkeypatch, error, status, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(Client, "sealed", fail)

    result = cli("budget", "any")

    assert result.exit_code == status
    assert message in result.stderr


def test_a_closed_pipe_ends_a_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)

    done = subprocess.run([*COMMAND, "--help"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)

    assert (done.returncode, done.stderr) == (141, b"")


def test_output_redirected_under_cp1252_escapes_what_it_cannot_spell():
    done = subprocess.run(
        [*COMMAND, "table", "infer", "--help"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )

    assert done.returncode == 0
    assert rb"\u03bb" in done.stdout
