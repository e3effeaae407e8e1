import re
import subprocess
import sys


def test_the_demo_shows_a_flattering_claim_a_tie_on_first_use_and_a_win_on_reuse(tmp_path):
    command = [sys.executable, "-m", "holdoutguard", "demo", "--seed", "0"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    def figures(row):
        line = re.search(rf"^ *{row}  .*", done.stdout, re.MULTILINE)[0]
        return map(float, re.findall(r"\d\.\d+", line))

    claimed, true = figures("plain holdout")
    assert claimed < true - 0.03
    _, low, high, true = figures("holdoutguard")
    assert abs(true - (low + high) / 2) < 0.9 * (high - low)  # over four standard errors
    locked, ours = figures("1")
    assert 0.7 < ours / locked < 1.4
    locked, ours = figures("30")
    assert ours < 0.7 * locked
