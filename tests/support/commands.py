"""Runs `holdoutguard admin`."""

from click.testing import CliRunner

from holdoutguard.cli import main


def admin(*arguments, env=None):
    words = ["admin", *map(str, arguments)]
    return CliRunner().invoke(main, words, env=env, catch_exceptions=False)
