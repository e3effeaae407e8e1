"""Where to cut a numeric attribute into bins.

A cut is a value that many rows share, or the roundest number in a stretch that holds many rows.
That makes bins easy to read, and keeps any one row's value out of their edges.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.inputs.arrays import Floats

# A cut may stray from its quantile by this share of a bin, in search of a round number.
SLACK = 0.25


class Cut(NamedTuple):
    """A point between numbers: just before `value`, or just after it."""

    value: float
    after: bool = False


def choose_cuts(values: Floats, *, bins: int, min_size: int) -> list[Cut]:
    """Ascending cuts: one bin for each dominant value, and even bins for the other rows."""
    ordered = np.sort(values)
    ordered = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    if len(ordered) < min_size:
        return []
    starts, ends = _dominant_runs(ordered, bins, min_size)
    # Through text, a float32 0.1 stays 0.1; adding zero clears the sign of -0.0.
    cuts = {Cut(float(str(v)) + 0.0, after) for v in ordered[starts] for after in (False, True)}
    others = np.concatenate(np.split(ordered, np.column_stack([starts, ends]).ravel())[::2])
    wanted = round(bins * len(others) / len(ordered))
    if len(others) >= 2 * min_size:
        cuts.update(_even_cuts(others, min(wanted, max(2, len(others) // (2 * min_size)))))
    return sorted(cuts)


def roundest(low: float, high: float, near: float) -> float:
    """The number in [low, high] with the fewest digits, and of those the closest to `near`."""
    if low <= 0 <= high:
        return 0.0
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(top, max(top - 17, -307), -1):
        for multiple in (10, 5):
            step = multiple * 10.0 ** (exponent - 1)
            nearest = round(near / step)
            # Parsed from decimal text, since 3 * 0.1 is not 0.3.
            options = (float(f"{(nearest + i) * multiple}e{exponent - 1}") for i in (0, -1, 1))
            for option in options:
                if low <= option <= high:
                    return option
    return near


def _dominant_runs(
    ordered: Floats, bins: int, min_size: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each value that deserves a bin of its own starts and ends in `ordered`."""
    repeated = ordered[: len(ordered) - min_size + 1] == ordered[min_size - 1 :]
    marks = np.flatnonzero(np.diff(repeated, prepend=False, append=False))
    starts, ends = marks[::2], marks[1::2] + min_size - 1
    sizes = ends - starts
    if len(sizes) <= 2 * bins and len(ordered) - sizes.sum() < 2 * min_size:
        return starts, ends  # a code or a count: a few values cover all but a handful of rows
    fills_a_bin = sizes * bins >= len(ordered)
    return starts[fills_a_bin], ends[fills_a_bin]


def _even_cuts(ordered: Floats, parts: int) -> list[Cut]:
    def at(part: float) -> float:
        return float(str(ordered[int(part * len(ordered) / parts)]))

    return [Cut(roundest(at(i - SLACK), at(i + SLACK), at(i))) for i in range(1, parts)]
