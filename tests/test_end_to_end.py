import re
import subprocess
import sys
import zipfile

from tests.support import reusable_holdout
from tests.support.helpers import ROOT


def test_selecting_features_on_noise_fools_a_plain_holdout_and_not_the_guard(client, name, rng):
    outcome = reusable_holdout.experiment(client, name, rng)

    # Both tolerances are four standard errors of an accuracy on 10,000 rows.
    assert abs(outcome.plain_accuracy - 0.63) < 0.02
    assert abs(outcome.certificate.value - 0.5) < 0.02
    assert outcome.certificate.low < 0.5 < outcome.certificate.high
    assert outcome.budget.spent < outcome.budget.total == 800


def test_the_demo_shows_a_false_claim_beside_a_true_one(tmp_path):
    command = [sys.executable, "-m", "holdoutguard", "demo", "--seed", "0"]
    output = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout

    def figures(row):
        return map(float, re.findall(r"\d\.\d+", re.search(f"^{row}.*", output, re.MULTILINE)[0]))

    claimed, true = figures("plain holdout")
    assert claimed < true - 0.03
    _, low, high, true = figures("holdoutguard")
    assert low < true < high
    assert "bits spent" in output
    assert re.search(r"certificate +demo-search", output)


def test_the_wheel_holds_every_file_of_each_package(tmp_path):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(command, cwd=ROOT, capture_output=True, check=True)

    [wheel] = tmp_path.glob("*.whl")
    sources = {
        str(path.relative_to(folder))
        for folder in (ROOT / "core", ROOT / "clients/python", ROOT / "service")
        for path in folder.rglob("*.*")
        if "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    assert sources - set(zipfile.ZipFile(wheel).namelist()) == set()
