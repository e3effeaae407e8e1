"""Reads a column of times, and cuts it into blocks that are independent of each other."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdoutguard.files.table_file import TableFile
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.hashing import scramble
from holdoutguard_core.inputs.arrays import Column
from holdoutguard_core.inputs.ids import Keys
from holdoutguard_core.wire import Categorical

Times = NDArray[np.float64]

_DAYS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%Y-%m", "%m-%Y")
_MONTH_NAMES = ("%d-%B-%Y", "%B-%d-%Y", "%Y-%B-%d", "%d-%B-%y", "%B-%Y", "%Y-%B", "%B-%y")
_FORMATS = (*_DAYS, *_MONTH_NAMES, *(each.replace("-", "") for each in (*_DAYS, "%d-%B-%Y")))
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%H%M%S", "%I:%M:%S %p", "%I:%M %p")
_DAY_AND_CLOCK = r"^(.+?)(?:(?:T|,? +)(\d\d?:\d.*?|\d{6}Z?)(?: ?(?:UTC|GMT))?)?$"
_QUARTERS = {f"{gap}Q{n}": f"-{3 * n - 2:02}" for gap in ("-", " ", "") for n in (1, 2, 3, 4)}
_YEARS = (1000, 2200)
_FIRST_CELLS = 50

_FEWEST_MOMENTS = 10  # to judge from whether a moment's rows are independent
_MOST_BLOCK_SHARE = 1 / 36  # of the holdout, which then still gets a vault
_TOLERANCE = 1.15


def read_times(table: TableFile, name: str, form: str | None) -> Times:
    """A number for each row, greater for a later one. For dates, it is seconds since 1970."""
    cells, numbers = table.cells(name), table.parsed(name).fill_nan(None)
    if cells.dtype in (pl.Date, pl.Datetime):
        times = cells.dt.epoch("us") / 1e6
    elif cells.dtype.is_temporal():
        times = cells.to_physical()
    else:
        text = table.text(name)
        if numbers.count() > len(text) / 2:
            compact = _as_compact_dates(text)
            text = compact if len(compact) or not form else text
        distinct = text.drop_nulls().unique(maintain_order=True)
        dates = _dates(table, distinct, form, may_be_numbers=numbers.count() > len(table) / 2)
        times = numbers if dates is None else text.replace_strict(distinct, dates, default=None)
    problem = (
        "is not a number or a known kind of date. Fill it in, or say how the dates are written, "
        "as in --time-format '%d/%m/%Y %H:%M'"
    )
    table.refuse(name, times.is_null() | times.cast(pl.Float64).is_infinite(), problem)
    return times.cast(pl.Float64).to_numpy()


def _as_compact_dates(numbers: pl.Series) -> pl.Series:
    """Whole numbers of 5 to 8 digits may be dates, which may have lost a leading zero."""
    if not numbers.str.contains(r"^\d{5,8}$").all():
        return numbers.clear()
    return numbers.str.zfill(8 if (numbers.str.len_bytes() > 6).any() else 6)


def _as_stated(cells: pl.Series, form: str) -> pl.Series:
    try:
        dates = cells.str.to_datetime(form, time_zone="UTC", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InvalidRequest(f"--time-format {form!r:.60}: {error}".splitlines()[0]) from None
    return dates.dt.epoch("us") / 1e6


def _dates(
    table: TableFile, cells: pl.Series, stated: str | None, *, may_be_numbers: bool
) -> pl.Series | None:
    """Reads the whole column in each format that fits, and refuses if they order it differently."""
    parts = cells.str.extract_groups(_DAY_AND_CLOCK).struct.unnest()
    if stated:  # which may leave the time of day out
        on_days = _as_stated(parts[:, 0], stated) + _clock(parts[:, 1])
        return _as_stated(cells, stated).fill_null(on_days)
    days = parts[:, 0].str.replace_many(_QUARTERS).str.replace_all(r"[\s./,]+", "-")
    readings = {}
    for form in _FORMATS:
        if _read(days.head(_FIRST_CELLS), form).count() > min(len(days), _FIRST_CELLS) / 2:
            readings[form] = _read(days, form)
    most = max((each.count() for each in readings.values()), default=0)
    if not most or (may_be_numbers and most < len(cells)):
        return None
    (form, dates), *rivals = (item for item in readings.items() if item[1].count() == most)
    for rival, others in rivals:
        if not dates.rank("dense").equals(others.rank("dense")):
            mark = next((each for each in cells[0] if each in "-./ "), "")
            first, second = (f"--time-format {each.replace('-', mark)}" for each in (form, rival))
            raise InvalidRequest(
                f"The dates in {cells.name!r:.60} of {table.path}, such as {cells[0]!r:.40}, can "
                f"be read in two ways. Pass {first} or {second}."
            )
    return dates + _clock(parts[:, 1])


def _read(days: pl.Series, form: str) -> pl.Series:
    dates = days.str.to_date(form, strict=False)
    return dates.set(~dates.dt.year().is_between(*_YEARS), None).dt.epoch("s")


def _clock(cells: pl.Series) -> pl.Series:
    """Seconds from midnight UTC, and 0 where no time of day is given."""
    seconds = pl.Series(np.zeros(len(cells))).set(cells.is_not_null(), None)
    stamps = "1970-01-01 " + cells
    for form in (clock + zone for clock in _CLOCKS for zone in ("", "%#z")):
        if seconds.has_nulls():
            seconds = seconds.fill_null(_as_stated(stamps, f"%Y-%m-%d {form}"))
    return seconds


def latest(times: Times, fraction: float) -> float:
    """The time from which on the share of rows is nearest to `fraction`, leaving some before."""
    moments, counts = np.unique(times, return_counts=True)
    shares = 1 - np.cumsum(counts)[:-1] / len(times)
    return float(moments[1 + np.argmin(np.abs(shares - fraction))] if len(shares) else moments[0])


def rows_that_depend(times: Times, labels: Column, held_rows: int) -> int:
    """How many rows in a row should count as one case, judged by training rows in time order.

    Where rows are independent, the mean of b rows varies b times less than one row does. This
    takes the shortest blocks for which that holds from there on, for the label and for its spread.
    """
    if isinstance(labels, Categorical):
        common = np.argsort(np.bincount(labels.codes))[::-1][:3]
        series = [labels.codes == code for code in common]
    else:
        ranks = pl.Series(labels).rank().to_numpy()
        series = [ranks, np.abs(ranks - np.median(ranks))]
    longest = max(int(held_rows * _MOST_BLOCK_SHARE), min(held_rows // 12, 8), 1)
    sizes = 2 ** np.arange(int(np.log2(max(len(times) // 16, 1))) + 1)
    noise, needed = 3 * np.sqrt(2 * sizes / len(times)), 1
    for values in series:
        variances = np.array([_block_means(values, size).var() * size for size in sizes.tolist()])
        at_least = np.maximum.accumulate((variances / (1 + noise))[::-1])[::-1]
        needed = max(needed, sizes[np.argmax(at_least <= _TOLERANCE * variances)])
    if needed == 1 and len(np.unique(times)) >= min(_FEWEST_MOMENTS, len(times)):
        return 1
    return max(2, min(2 * int(needed), longest))


def _block_means(values: NDArray[Any], size: int) -> NDArray[np.float64]:
    means: NDArray[np.float64] = values[: len(values) // size * size].reshape(-1, size).mean(axis=1)
    return means


def block_length(times: Times, rows: int) -> float:
    """The time that so many of these rows usually take."""
    ordered, rows = np.sort(times), min(rows, len(times) - 1)
    return float(np.median(ordered[rows:] - ordered[: len(ordered) - rows]))


def blocks(times: Times, length: float) -> Keys:
    """A key for each row's block. It depends on the time alone, and so survives a refresh."""
    starts = np.floor(times / length) * length if length else times
    return scramble((starts + 0.0).view(np.int64)).view(np.int64)
