"""`seal`, `split`, `token`, `budget` and `retire`."""

import gzip

import pandas as pd
import pytest

from holdoutguard import Client, Unauthorized


@pytest.fixture
def frame(rng):
    """Sorted by its label, which can be read off `x`."""
    x = sorted(rng.permutation(10_000)[:400])
    return pd.DataFrame(
        {"x": x, "zip": "00712", "label": ["low" if v < 5000 else "high" for v in x]}
    )


@pytest.fixture
def split(cli, name, tmp_path):
    def run(frame, *options, file="data.csv"):
        frame.to_csv(tmp_path / file, index=False)
        return cli(
            "split",
            tmp_path / file,
            "--label",
            "label",
            "--seal",
            name,
            "--out",
            tmp_path / "out",
            *options,
        )

    return run


def rule(features):
    return ["low" if x < 5000 else "high" for x in features["x"].astype(int)]


def test_split_shuffles_seals_and_keeps_each_cell_as_written(split, frame, client, name, tmp_path):
    result = split(frame)

    train, held = (
        pd.read_csv(tmp_path / "out" / file, dtype=str) for file in ("train.csv", "holdout.csv")
    )
    assert "100 rows, 2 classes ('high', 'low')" in result.output
    assert (list(train), list(held)) == (["x", "zip", "label"], ["x", "zip"])
    assert sorted(map(int, [*train["x"], *held["x"]])) == list(frame["x"])
    assert set(held["zip"]) == {"00712"}
    assert client.holdout(name).certify(rule(held)).value == 0


def test_split_warns_of_duplicates_and_keeps_them_on_one_side(split, frame, tmp_path):
    result = split(pd.concat([frame, frame[:150].assign(label="high")]))

    train, held = (pd.read_csv(tmp_path / "out" / file) for file in ("train.csv", "holdout.csv"))
    assert "150 rows repeat" in result.stderr
    assert set(train["x"]).isdisjoint(held["x"])
    assert abs(len(held) - 550 / 4) < 3


def test_split_withholds_sealed_attributes_and_declares_rare_classes(
    split, frame, client, name, tmp_path
):
    frame.loc[0, "label"] = "rare"

    split(frame, "--attribute", "ZIP", "--budget-bits", 99)

    holdout = client.holdout(name)
    assert (holdout.columns, holdout.classes, holdout.budget().total) == (
        ["zip"],
        ["high", "low", "rare"],
        99,
    )
    assert list(pd.read_csv(tmp_path / "out/holdout.csv")) == ["x"]


def test_split_overwrites_nothing_and_leaves_nothing_when_refused(
    split, frame, client, name, labels, tmp_path
):
    taken = client.seal(name, labels)

    assert "is taken" in split(frame).stderr
    assert list((tmp_path / "out").iterdir()) == []

    taken.retire()
    assert split(frame).exit_code == 0
    assert "train.csv exists" in split(frame).stderr
    assert len(list((tmp_path / "out").iterdir())) == 2


@pytest.mark.parametrize(
    ("file", "options", "flags"),
    [
        ("a.csv.gz", {}, []),
        ("a.TSV", {"sep": "\t"}, []),
        ("a.csv", {"encoding": "utf-8-sig", "lineterminator": "\r\n\r\n"}, []),
        ("a.csv", {"lineterminator": "\n,,\n"}, []),
        ("a.csv", {"sep": ";"}, ["--separator", ";"]),
        ("a.parquet", None, []),
    ],
)
def test_seal_reads_each_format(cli, client, frame, name, tmp_path, rng, file, options, flags):
    shuffled, path = frame.iloc[rng.permutation(400)].assign(x=range(400)), tmp_path / file
    if options is None:
        shuffled.to_parquet(path)
    else:
        text = shuffled.to_csv(index=False, sep=options.get("sep", ","))
        text = text.replace("\n", options.get("lineterminator", "\n")).encode(
            options.get("encoding", "utf-8")
        )
        path.write_bytes(gzip.compress(text) if file.endswith(".gz") else text)

    assert cli("seal", name, path, "--label", "Label", "--id", "x", *flags).exit_code == 0
    assert client.holdout(name).certify(shuffled.set_index("x")["label"][::-1]).value == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;label\n1;a\n2;b\n", "pass --separator"),
        ("Results of March\nx,label\n1,a\n2,b\n", "If that is a title"),
        ("x,label\n1,a\n2,\n3,b\n", "data row 2 of"),
        ("x,label\n1,yes\n2,no\n3,Yes\n", "data row 3: the label 'Yes' differs"),
        ('x,label\n1,"1,5"\n2,"2,5"\n', "'1,5' is not a plain number"),
        ("x,label\n1,1.5\n2,?\n3,2.5\n", "data row 2: the label '?'"),
        ("x,label\n1,a\nx,label\n2,b\n", "repeats the header"),
        ("x,label\n1,a\n2,2,b\n3,b\n", "Expected 2 fields in line 3"),
        ("x,label\n1,1,a\n2,2,b\n3,3,b\n", "more cells than"),
        ("label,label\na,a\nb,b\n", "two columns"),
        ("x,label\n1,1.5\n2,4\n3,2.5\nTotal,8\n", "data row 4: the label '8.0' is the sum"),
        ("", "Cannot read"),
    ],
)
def test_seal_names_what_is_wrong_with_a_file(cli, name, tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)

    result = cli("seal", name, tmp_path / "a.csv", "--label", "label")

    assert result.exit_code == 2
    assert message in result.stderr


def test_a_token_is_created_listed_and_revoked(cli, holdout, service):
    scope = ("--holdout", holdout.name)
    token = cli(
        "token", "create", "1e3", *scope, "--allowance", 50, "--expires-in", "2h"
    ).stdout.strip()
    assert Client(service.url, token).holdouts() == [holdout]

    listed = cli("token", "list", *scope).stdout
    assert listed.splitlines()[-1].split()[1:5:2] == ["1e3", "analyst"]
    assert token[-20:] not in listed

    cli("token", "revoke", "1e3", *scope)
    with pytest.raises(Unauthorized):
        Client(service.url, token).holdouts()


def test_budget_and_retire(cli, holdout):
    assert "0 of 900 bits" in cli("budget", holdout.name, "--set", 900).stdout
    assert cli("retire", holdout.name).exit_code == 2  # not confirmed
    cli("retire", holdout.name, "--yes")

    assert cli("budget", holdout.name).stdout.startswith("retired")


def test_the_admin_token_is_never_sent_to_another_url(cli, service):
    result = cli("budget", "any", "--url", service.url + "/elsewhere")

    assert "There is no token for" in result.stderr
