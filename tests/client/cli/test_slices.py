import json

import numpy as np
import pandas as pd
import pytest

ROWS = 2_000


@pytest.fixture
def table(labels, rng):
    """Predictions that are wrong throughout the north, and right elsewhere."""
    region = rng.choice(["north", "south", "east", "west"], ROWS)
    ids = [f"{row:05}" for row in rng.permutation(ROWS)]
    wrong = region == "north"
    return pd.DataFrame(
        {"id": ids, "region": region, "size": rng.random(ROWS), "prediction": labels ^ wrong}
    )


@pytest.fixture
def write(tmp_path):
    def to_csv(name, frame):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return to_csv


def test_both_files_are_matched_by_id(cli, seal, labels, table, write, tmp_path):
    holdout = seal(labels, ids=table.id)
    predictions = write("p.csv", table[["id", "prediction"]][::-1])
    attributes = write("a.csv", table.drop(columns="prediction").sort_values("size"))

    result = cli("slices", holdout.name, predictions, attributes, "--plot", tmp_path / "s.png")

    assert result.exit_code == 0, result.output
    assert result.output.splitlines()[2].startswith("region = north")
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


def test_one_attribute_is_enough_and_json_holds_its_conditions(cli, holdout, table, write):
    paths = write("p.csv", table[["prediction"]]), write("a.csv", table[["region"]])

    result = cli("slices", holdout.name, *paths, "--method", "tree", "--format", "json")

    (found,) = json.loads(result.output)["slices"]
    assert found["conditions"] == [{"attribute": "region", "operator": "=", "value": "north"}]
    assert found["size"] == np.sum(table.region[holdout.search_mask()] == "north")


def test_sealed_attributes_need_no_file(cli, seal, labels, table, write):
    holdout = seal(labels, attributes=table[["region", "size"]])
    predictions = write("p.csv", table[["prediction"]])

    assert "region = north" in cli("slices", holdout.name, predictions).output
    assert "No slice" in cli("slices", holdout.name, predictions, "--sealed", "size").output


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda frame: frame[1:], [], "1,999 rows"),
        (lambda frame: frame.drop(columns="id"), [], "Name its ids with --id"),
        (lambda frame: frame.assign(id=frame.id + "x"), [], "a.csv: the holdout has no id"),
        (lambda frame: frame, ["--plot", "missing/s.png"], "folder that exists"),
    ],
)
def test_bad_input_costs_nothing(cli, seal, labels, table, write, spoil, options, cause):
    holdout = seal(labels, ids=table.id)
    paths = write("p.csv", table), write("a.csv", spoil(table))

    result = cli("slices", holdout.name, *paths, *options)

    assert (result.exit_code, holdout.budget().spent) == (2, 0)
    assert cause in result.output
