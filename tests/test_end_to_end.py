import subprocess
import sys
import zipfile

from tests.support import reusable_holdout
from tests.support.helpers import ROOT


def test_selecting_features_on_noise_fools_a_plain_holdout_and_not_the_guard(client, name, rng):
    outcome = reusable_holdout.experiment(client, name, rng)

    # The tolerances are five standard errors, of all rows and of a window on the vault's.
    assert abs(outcome.plain_accuracy - 0.63) < 0.025
    assert abs(outcome.certificate.value - 0.5) < 0.034
    assert outcome.certificate.high - outcome.certificate.low < 0.031
    assert outcome.budget.spent < outcome.budget.total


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
