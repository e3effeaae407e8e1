"""`split --time`: reading dates, and the size of blocks."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter

from holdoutguard import InvalidRequest
from holdoutguard.files.sealing.times import read_times, rows_that_depend
from holdoutguard.files.table_file import TableFile

DAYS = pd.date_range("2021-01-01", periods=700)


def read(cells, form=None):
    table = TableFile(Path("a.csv"), pl.DataFrame({"t": list(cells)}), np.arange(len(cells)) + 1)
    return read_times(table, "t", form)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S UTC"),
        *("%Y%m%d", "%Y%m%dT%H%M%S", "%d%m%Y", "%-d%m%Y", "%d-%m-%Y", "%d.%m.%Y %H:%M:%S"),
        *("%-m/%-d/%Y", "%m/%d/%y", "%m/%d/%Y %-I:%M %p", "%b %-d, %Y", "%d %B %Y", "%d%b%Y"),
    ],
)
def test_dates_with_one_reading_are_read(form):
    times = DAYS + pd.Timedelta("14:30:00") * int("%M" in form)

    assert read(times.strftime(form)).tolist() == [each.timestamp() for each in times]


@pytest.mark.parametrize(
    "cells",
    [
        ["December-2020", "March-2021", "April-2021"],
        ["2020Q4", "2021Q1", "2021Q2"],
        ["2021-01-02 03:00:00+05:30", "2021-01-01 23:00:00Z", "2021-01-02"],
        ["-2.5", "9", "10"],
        ["99999", "100000", "311221"],
    ],
)
def test_other_times_keep_their_order(cells):
    assert (np.diff(read(cells)) > 0).all()


def test_dates_with_two_readings_need_their_format():
    cells = ["01/02/2024 10:00", "02/01/2024 10:00"]

    with pytest.raises(InvalidRequest, match="--time-format %d/%m/%Y or --time-format %m/%d/%Y"):
        read(cells)
    assert np.diff(read(cells, "%d/%m/%Y")) < 0 < np.diff(read(cells, "%m/%d/%Y %H:%M"))


@pytest.mark.parametrize("cell", [None, "soon", "2021-02-30"])
def test_a_cell_that_is_no_time_is_named(cell):
    with pytest.raises(InvalidRequest, match=r"data row 701: .* --time-format"):
        read([*DAYS.strftime("%Y-%m-%d"), cell])


def test_independent_rows_are_seldom_put_in_blocks(rng):
    sizes = [rows_that_depend(np.arange(3000.0), rng.normal(size=3000), 1000) for _ in range(200)]

    assert np.mean(np.array(sizes) == 1) > 0.9


@pytest.mark.parametrize(("memory", "noise"), [(0.3, 0), (0.8, 0), (0.95, 0), (0.95, 8)])
def test_blocks_hold_most_of_the_dependence(rng, memory, noise):
    """An AR(1) series plus noise, whose mean's variance is known for any number of rows."""

    def variance(rows):
        lags = np.arange(1, rows)
        return noise**2 + (1 + 2 * np.sum((1 - lags / rows) * memory**lags)) / (1 - memory**2)

    def series():
        return lfilter([1], [1, -memory], rng.normal(size=15_000)) + noise * rng.normal(size=15_000)

    sizes = [rows_that_depend(np.arange(15_000.0), series(), 5000) for _ in range(20)]

    assert np.mean([variance(size) for size in sizes]) > 0.75 * variance(5000)


def test_a_spread_that_comes_in_spells_counts_as_dependence(rng):
    returns = rng.normal(size=6000) * np.exp(rng.normal(size=200)).repeat(30)

    assert rows_that_depend(np.arange(6000.0), returns, 2000) >= 30


def test_the_latest_rows_are_held_out_and_the_period_recorded(split, frame, rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(len(frame)) // 4, "D")

    done = split(frame.assign(day=days), "--time", "day")

    assert (len(done.held), done.train.day.is_monotonic_increasing) == (300, True)
    assert done.train.day.max() < done.held.day.min()
    assert list(done.holdout.description.period) == [done.held.day.min(), done.held.day.max()]
    assert not done.holdout.description.groups


def test_labels_that_drift_get_blocks_and_a_vault(split, rng):
    walk = rng.normal(size=2000).cumsum()
    frame = pd.DataFrame({"t": np.arange(2000) / 2, "row_id": range(2000), "y": walk})

    holdout = split(frame, "--time", "t").holdout

    assert holdout.description.groups in range(30, 45)
    assert holdout.vault_rows
    assert split(frame, "--time", "t", "--block-rows", 20).holdout.description.groups == 25


def test_two_years_are_too_few_blocks(split, frame):
    frame, options = frame.assign(year=2001 + frame.index // 240), ("--time", "year")

    assert "--block-rows 1" in split(frame, *options, "--fraction", 0.4, refused=True)
    assert split(frame, *options, "--block-rows", 1).holdout.rows == 240


def test_with_groups_only_new_groups_are_held_out(split, frame, rng):
    rows = np.arange(len(frame))
    frame = frame.assign(t=rows + rng.integers(0, 40, len(rows)), customer=rows // 3)

    done = split(frame, "--time", "t", "--group", "customer")

    assert done.train.t.max() < done.held.t.min()
    assert set(done.train.customer).isdisjoint(done.held.customer)
    assert f"Left out {len(frame) - len(done.train) - len(done.held)} rows of" in done.output
    panel = frame.assign(customer=rows % 50)
    assert "Leave --group out" in split(panel, "--time", "t", "--group", "customer", refused=True)


def test_one_moment_gives_no_order(split, frame):
    assert "the same time" in split(frame.assign(day="2024-01-02"), "--time", "day", refused=True)
