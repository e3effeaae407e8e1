import csv
import io
import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgb

from holdoutguard.tables.plots import BLUE, GREY, ORANGE

ODD = "=$\\frac{$ x"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def file(frame, tmp_path):
    frame.rename(columns={"walks": ODD}).to_csv(tmp_path / "survey.csv", index=False)
    return tmp_path / "survey.csv"


def test_the_heat_map_colours_discoveries_by_their_sign(table):
    grid = table.explore("mood", ["hours", "tired", "constant"])
    null = table.explore("walks", "swims", alpha=0.001)

    cells = np.vstack([each.plot().images[0].get_array()[:, 0, :3] for each in (grid, null)])

    np.testing.assert_allclose(cells, [to_rgb(each) for each in (ORANGE, BLUE, "white", GREY)])


def test_results_print_their_findings(table):
    empty = table.infer("mood", penalty=1e9)

    assert "1 untestable" in repr(table.explore("mood"))
    assert "95% intervals" in repr(table.infer("mood"))
    assert "more than luck" in repr(table.permutation_test("tired"))
    assert "No variable was selected" in str(empty)
    assert {"variable", "p_value", "low", "high"} <= set(empty.to_frame().columns)
    assert empty.plot().get_yticklabels() == []


def test_the_commands_seal_analyse_export_and_draw(cli, name, file, tmp_path):
    (tmp_path / "groups.json").write_text(json.dumps({"sleep": ["hours", "rested"]}))
    groups, picture = ["--hierarchy", tmp_path / "groups.json"], tmp_path / "out.svg"

    sealed = cli("table", "seal", name, file, "--drop", "swims")
    grid = cli("table", "explore", name, "--outcome", "mood", *groups, "--plot", picture)
    opened = cli("table", "expand", name, grid.stderr.split()[1], "sleep", "--format", "csv")
    model = cli("table", "infer", name, "mood", "--method", "forward", "--format", "json")
    luck = cli("table", "permutation-test", name, "tired", "--plot", picture)

    assert "120 rows, 7 columns" in sealed.stdout
    assert "'constant'" in sealed.stdout
    assert "tired=yes" in cli("table", "describe", name).stdout
    assert [row["factor"] for row in csv.DictReader(io.StringIO(opened.stdout))][:3] == [
        "hours",
        "rested",
        f"'{ODD}",
    ]
    assert json.loads(model.stdout.splitlines()[0])["variable"] in ("hours", "rested", "tired=yes")
    assert "Best of 63 subsets" in luck.stdout
    assert "<svg" in picture.read_text()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace(",1.0,", ",?,", 1), "'?' in the column 'constant' is not a"),
        (lambda text: text.replace("Oslo", "OSLO", 1), "letter case"),
        (lambda text: text + text.partition("\n")[0], "repeats the header"),
        (lambda text: text.replace(",", ":"), "--separator"),
        (lambda text: text.replace("rested", "hours"), "two columns 'hours'"),
    ],
)
def test_a_file_that_would_be_misread_is_not_sealed(cli, name, file, spoil, message):
    file.write_text(spoil(file.read_text()))

    result = cli("table", "seal", name, file)

    assert result.exit_code == 2
    assert message in result.stderr
