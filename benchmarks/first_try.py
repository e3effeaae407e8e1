"""Counts how many public files `split` takes at the first try, and at the second.

python -m benchmarks.first_try FOLDER [--jobs benchmarks/first_try.txt]

Each line of the jobs names a file under FOLDER, and gives the options that a user would start
with. The second try adds whatever the refusal advises first.
"""

import argparse
import re
import shlex
import tempfile
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

from holdoutguard.cli import main as command_line
from holdoutguard.demo.child_service import ChildService

ADVICE = (r"to go on is to add: (.+)", r"(?:[Pp]ass|with|as in) (--[a-z-]+ [^\s,;]*[^\s,;.])")


def tries(words, service):
    """The try at which it went through, or None, and the refusals on the way."""
    refusals = []
    for attempt in (1, 2):
        done = CliRunner().invoke(command_line, [*words, "--state-dir", str(service.state_dir)])
        if not done.exit_code:
            return attempt, refusals
        refusals.append(done.output.strip())
        advised = [found for pattern in ADVICE for found in re.findall(pattern, done.output)]
        words = [*words, *shlex.split(advised[0] if advised else "")]
    return None, refusals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=Path, default=Path(__file__).with_suffix(".txt"))
    options, counts = parser.parse_args(), Counter()
    jobs = filter(None, (shlex.split(line, True) for line in options.jobs.read_text().splitlines()))
    with tempfile.TemporaryDirectory() as out, ChildService(Path(out, "state")) as service:
        for number, (file, *chosen) in enumerate(jobs):
            words = ["split", str(options.folder / file), "--seal", f"file-{number}", *chosen]
            attempt, refusals = tries([*words, "--out", f"{out}/{number}"], service)
            counts[attempt] += 1
            print(f"{attempt or 'failed'}\t{file}", *refusals, sep="\n\t")
    print(f"First try: {counts[1]}. Second: {counts[2]}. Neither: {counts[None]}.")


if __name__ == "__main__":
    main()
