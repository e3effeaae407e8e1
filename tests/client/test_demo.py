import re
import subprocess
import sys


def test_the_demo_shows_a_flattering_claim_and_then_honest_scores_of_a_rising_champion(tmp_path):
    command = [sys.executable, "-m", "holdoutguard", "demo", "--seed", "0"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    def figures(row):
        line = re.search(rf"^ *{row}  .*", done.stdout, re.MULTILINE)[0]
        return list(map(float, re.findall(r"\d\.\d+", line)))

    claimed, true = figures("plain holdout")
    assert claimed < true - 0.03
    for row in ("holdoutguard", 7, 14, 21, 28):
        _, low, high, true = figures(row)
        assert abs(true - (low + high) / 2) < 0.9 * (high - low)  # over four standard errors
    assert figures(28)[-1] < figures(7)[-1] - 0.01
    assert "night-20 was not promoted" in " ".join(done.stdout.split())
