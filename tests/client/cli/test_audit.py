"""`holdoutguard audit`, and the export over HTTP."""

import csv
import io
import json
import re
from itertools import count, islice

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdoutguard_core import limits
from holdoutguard_core.log import export
from holdoutguard_core.log.entries import summarise
from holdoutguard_service.store.ledger import packing
from tests.support.helpers import with_error

OWN_WORKERS = 2


def read_csv(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def written(value):
    return b"".join(export.rows_as("csv", ["cell"], [{"cell": value}]))


@pytest.mark.parametrize("form", ["json", "csv"])
def test_the_command_and_the_route_write_the_same_bytes(used, cli, http, form):
    reply = http("GET", f"/v1/holdouts/{used.name}/audit/export?format={form}&token=ann")

    printed = cli("audit", used.name, "--format", form, "--token", "ann").stdout_bytes

    assert reply.data == printed
    assert len(printed.splitlines()) == 5 + (form == "csv")
    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert reply.headers["Content-Type"].startswith(export.MEDIA_TYPES[form])
    assert reply.headers["Content-Disposition"].startswith(f"attachment; filename={used.name}")


def test_both_formats_hold_the_whole_log(used, cli, http):
    entries = http("GET", f"/v1/holdouts/{used.name}/audit").json()["entries"]

    lines = cli("audit", used.name, "--format", "json").stdout.splitlines()
    rows = read_csv(cli("audit", used.name, "--format", "csv").stdout_bytes)

    assert list(map(json.loads, lines)) == entries
    assert [json.loads(row["details"]) for row in rows] == [each["details"] for each in entries]
    assert sum(float(row["cost"]) for row in rows) == pytest.approx(used.budget().spent)


def test_an_export_crosses_pages_and_outlasts_huge_entries(seal, rng, http, cli):
    labels = rng.integers(0, 2, 40)
    holdout = seal(labels, budget_bits=10_000)
    run, batch = holdout.start_run(), np.tile(labels, (limits.CANDIDATES, 1))
    for _ in range(4):  # more bytes than one page holds
        run.query_many(batch, np.zeros(len(batch)))
    path = f"/v1/holdouts/{holdout.name}/audit"
    assert http("GET", path).json()["cursor"] is not None

    rows = read_csv(http("GET", f"{path}/export?format=csv").data)

    assert [row["sequence"] for row in rows] == list("123456")
    assert rows[-1]["summary"].startswith("10,000 answers")
    assert "see the JSON export" in rows[-1]["details"]
    assert len(cli("audit", holdout.name, "--format", "json").stdout.splitlines()) == 6


@pytest.mark.parametrize("form", ["json", "csv"])
def test_pieces_come_before_the_rows_end(form):
    endless = ({"n": n} for n in count())

    assert all(len(piece) < 70_000 for piece in islice(export.rows_as(form, ["n"], endless), 3))


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "＝1", "007", "12e5", "3/4"]
)
def test_a_spreadsheet_takes_a_name_for_text(holdout, cli, text):
    holdout.issue_token(text)
    [row] = read_csv(written(text))
    logged = read_csv(cli("audit", holdout.name, "--format", "csv").stdout_bytes)[-1]

    assert row["cell"] == f"'{text}"
    assert json.loads(logged["details"])["name"] == text


@pytest.mark.parametrize("text", ["nightly", "a=b", 'é, "x"', "2027-01-04T09:30:00.000Z", "9c41e0"])
def test_harmless_text_is_left_alone(text):
    assert read_csv(written(text)) == [{"cell": text}]


@given(st.text("=+-@;,\t\r\n \"'a1", min_size=1), st.booleans(), st.sampled_from(",;\t"))
def test_no_separator_that_a_spreadsheet_may_assume_frees_a_formula(text, nested, separator):
    data = written({"name": text} if nested else text).decode()

    rows = csv.reader(io.StringIO(data, newline=""), delimiter=separator)

    assert not any(re.match(r"\s*[=+@-]", cell) for row in rows for cell in row)


def test_the_overview_lists_holdouts_and_tables(used, noise_table, cli):
    lines = {line.split()[0]: line for line in cli("audit").stdout.splitlines()}
    rows = {row["name"]: row for row in read_csv(cli("audit", "--format", "csv").stdout_bytes)}
    names = [
        json.loads(line)["name"] for line in cli("audit", "--format", "json").stdout.splitlines()
    ]

    assert f"±{used.budget().margin:.2g} error" in lines[used.name]
    assert "alpha" in lines[noise_table.name]
    assert float(rows[used.name]["spent"]) == used.budget().spent
    assert {used.name, noise_table.name} <= set(names)


def test_one_screen_says_who_spent_what_and_on_what(used, cli):
    shown = cli("audit", used.name).stdout

    assert " ".join(shown.split()).startswith(" ".join(f"{used.name} is {used.budget()}".split()))
    assert re.search(r"\[.*\]", str(next(used.certificates())))[0] in shown
    assert re.search(r"ann +[\d.]+ +4\n", shown)
    assert re.search(r"deep +[\d.]+ +3\n", shown)
    assert "estimate 0.01 corrected to 0." in shown


def test_gates_baselines_and_the_custodians_note_are_shown_as_text(seal, labels, cli):
    holdout = seal(labels, note="Will they leave?", features="s3://ml/holdout.csv")
    gate = holdout.gate(with_error(labels, 0.1), baseline=with_error(labels, 0.3))

    shown = cli("audit", holdout.name).stdout

    assert "note: Will they leave?\nfeatures: s3://ml/holdout.csv" in shown
    assert f"{holdout.vault_rows:,} of them" in shown
    assert re.search(f"{gate.id} .* gain in error above 0: passed", shown)
    for typed in (f"{gate.id.upper()}.", f'"{gate.digest}",'):
        found = cli("certificate", typed, "--holdout", holdout.name).stdout
        assert found.startswith(f"{gate.id}: gain in error above 0: passed")
        assert re.search(f"baseline +{gate.baseline}", found)
    assert cli("certificate", gate.id[:-1]).exit_code == 2
    assert cli("certificate", f"g-{'0' * 16}", "--holdout", holdout.name).exit_code == 1


def test_a_closings_id_is_earned_by_each_of_its_models_and_no_other(holdout, labels, cli, tmp_path):
    models = {
        name: with_error(labels, error) for name, error in [("a", 0.1), ("b", 0.2), ("c", 0.3)]
    }
    holdout.close({name: models[name] for name in "ab"})
    [closing] = (entry.details for entry in holdout.audit(kind="closing"))

    def status(reference, name):
        path = tmp_path / f"{name}.csv"
        np.savetxt(path, models[name], "%d", header="prediction", comments="")
        return cli(
            "certificate", reference, "--holdout", holdout.name, "--predictions", path
        ).exit_code

    assert [status(closing["id"], name) for name in "abc"] == [0, 0, 1]
    assert [status(closing["certificates"][1]["id"], name) for name in "ab"] == [1, 0]


def test_a_token_that_was_issued_again_is_one_spender(used, join, labels, cli):
    used.revoke_token("bob")
    join("bob").start_run().query(labels, 0.5)

    assert "bob (2 tokens, 1 revoked)" in cli("audit", used.name).stdout
    assert re.search(r"bob \(\w+, revoked\)", cli("audit", used.name, "--by", "token").stdout)


def test_filters_totals_and_the_service_log(used, cli):
    def lines(*arguments):
        return list(
            map(json.loads, cli("audit", *arguments, "--format", "json").stdout.splitlines())
        )

    assert [each["sequence"] for each in lines(used.name, "--last", 2)] == [11, 12]
    assert len(lines(used.name, "--run", "deep", "--kind", "query", "--since", "2020-01-01")) == 3
    assert [each["name"] for each in lines(used.name, "--by", "run")] == ["wide", "deep"]
    assert lines("--service", "--last", 1)[0]["details"]["id"] == used.id
    assert cli("audit", used.name, "--until", "2020-01-01").stdout == "No entry matches.\n"


def test_an_analyst_is_shown_no_one_else(used, cli):
    shown = cli("audit", used.name, token=used.issue_token("cleo"))

    assert shown.exit_code == 0
    assert "bob" not in shown.stdout


def test_an_old_log_does_not_name_a_duplicate_to_one_holdouts_auditor(holdout, store, cli):
    log = f"holdoutguard:{{{holdout.id}}}:log"
    [(entry_id, fields)] = store.xrange(log)
    details = packing.unpack(fields[b"details"]) | {"twin": "other-team"}
    store.delete(log)
    store.xadd(log, fields | {b"details": json.dumps(details)}, id=entry_id)

    exported = ("audit", holdout.name, "--format", "json")

    assert "other-team" in cli(*exported).stdout
    assert '"twin":true' in cli(*exported, token=holdout.issue_token("eve", "auditor")).stdout


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("--kind query", "Name the holdout"),
        ("x --since yesterday", "give a time such as"),
        ("x --by run --kind query", "Leave out --by"),
        (f"x --token hg_admin_{'0' * 48}", "set HOLDOUTGUARD_TOKEN"),
        ("x --service", "Leave out NAME"),
        ("no-such-holdout", "There is no holdout"),
    ],
)
def test_a_wrong_command_names_its_remedy(cli, arguments, remedy):
    result = cli("audit", *arguments.split())

    assert (result.exit_code, result.stdout) == (2, "")
    assert remedy in result.stderr


def test_an_entry_of_another_release_has_an_empty_summary():
    assert summarise({"kind": "novel", "details": {}}) == ""
    assert summarise({"kind": "query", "details": {"renamed": []}}) == ""


def test_an_auditor_checks_a_file_also_after_a_refresh_and_a_closing(seal, cli, rng, tmp_path):
    labels, ids = rng.integers(0, 2, 3000), rng.permutation(10**6)[:3000]
    holdout = seal(labels[:2000], ids=ids[:2000])
    rows = pd.DataFrame({"id": ids[:2000], "prediction": with_error(labels[:2000], 0.2)})
    certificate, auditor = holdout.certify(rows), holdout.issue_token("compliance", "auditor")
    rows.to_csv(tmp_path / "kept.csv", index=False)
    rows[::-1].to_csv(tmp_path / "reversed.csv", index=False)

    def check(name):
        return cli("certificate", certificate.id, "--predictions", tmp_path / name, token=auditor)

    assert [check(name).exit_code for name in ("kept.csv", "reversed.csv")] == [0, 0]
    holdout = holdout.refresh(labels, ids=ids)
    assert [check(name).exit_code for name in ("kept.csv", "reversed.csv")] == [0, 2]
    holdout.close({"last": labels})
    assert check("kept.csv").exit_code == 0
    assert "in the order of that edition's features" in check("reversed.csv").stderr
