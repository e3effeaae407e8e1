"""Gaffke's test for a mean or a ratio of sums, by the saddlepoint (docs/proofs.md, claims 1 to 5).

Each unit gets an independent exponential weight, and so does one more, the worst that could have
been drawn. The limit is a quantile of the weighted mean.
"""

import math
from typing import NamedTuple

import numpy as np

from holdoutguard_core.labels import Floats

_LARGEST_Z = 1e6
_NEAR_THE_MEAN = 0.05  # in z; closer in, the saddlepoint's formula is 0 / 0
_STEPS_PER_DEVIATION = 8
_FEW_UNITS, _MANY_UNITS = 400, 50_000
_SMALL_PULL = 0.04  # of a standard error
_TOLERANCE = 1e-5


class Units(NamedTuple):
    """Independent units, which estimate the sum of `values` over the sum of `sizes`.

    Each occurs `counts` times, which need not be a whole number.
    """

    values: Floats
    sizes: Floats
    counts: Floats

    def upper_limit(self, worst: float, worst_size: float, z: float) -> float:
        """The true ratio is above this with probability Phi(-z) at most, if no unit is worse."""
        values, sizes, counts = np.concatenate((self, [[worst], [worst_size], [1.0]]), axis=1)
        is_mean, total = sizes.min() == sizes.max(), float(counts @ sizes)
        # The saddlepoint is furthest off below the median (claim 4).
        z = min(max(z, -_LARGEST_Z), _LARGEST_Z) + 0.035 + 0.05 * min(max(0.75 - z, 0.0), 1.0)
        limit = 0.0 if is_mean else z * math.sqrt(counts @ values**2) / total  # the normal one
        # Dinkelbach's iteration: at the limit, the quantile of `values - limit * sizes` is 0.
        for _ in range(100):
            weights = _weights_at_quantile(values - limit * sizes, counts, z)
            previous, size = limit, float(weights @ sizes)
            limit = float(weights @ values) / max(size, 1e-300)
            if abs(limit) > 1e150:
                return limit * math.inf
            settled = 10 * _TOLERANCE * (abs(limit) + worst / total)
            if is_mean or abs(limit - previous) <= settled:
                return limit
        return math.inf


def facing_each_side(values: Floats, sizes: Floats | None, counts: Floats | float) -> list[Units]:
    """Units for the lower limit, which are negated, and for the upper. `values` have a mean of 0.

    A few hundred stand in for any number, in ways that can only widen the limits (claim 5).
    """
    total = len(values)
    if total <= _FEW_UNITS or isinstance(counts, np.ndarray):
        ones = np.ones(total)
        units = Units(values, ones if sizes is None else sizes, counts * ones)
        return [units._replace(values=-values), units]
    least, most, variance = float(values.min()), float(values.max()), float(values @ values) / total
    largest_pull = max(-least, most) / math.sqrt(variance * total) if variance else math.inf
    are_even = sizes is None or math.sqrt(sizes @ sizes) < _SMALL_PULL / 4 * total
    if total > _MANY_UNITS and least < 0 < most and largest_pull < _SMALL_PULL and are_even:
        return [_two_points(end, variance, counts * total) for end in (-least, most)]
    span, steps = most - least or 1.0, 1
    if most > least and variance:
        steps = math.ceil(_STEPS_PER_DEVIATION * span / math.sqrt(variance))
    units = _on_grid(values, sizes, least, span / steps, steps)
    return [Units(side * units.values, units.sizes, counts * units.counts) for side in (-1, 1)]


def _two_points(most: float, variance: float, count: float) -> Units:
    """Of all units with a mean of 0, this variance and none above `most`, these reach highest."""
    share = variance / (variance + most * most)
    return Units(
        np.array([most, -variance / most]), np.ones(2), count * np.array([share, 1 - share])
    )


def _on_grid(values: Floats, sizes: Floats | None, least: float, step: float, steps: int) -> Units:
    """Each unit is shared between the two nearest points, which keeps the mean."""
    places = values - least
    places /= step
    cells, width = places.astype(np.intp), steps + 2
    places -= cells
    if sizes is not None:  # large units are pooled only with those of about their size
        cells += np.frexp(np.maximum(sizes, 0.5))[1] * width

    def shared(whole: Floats | None) -> Floats:
        upper = np.bincount(cells, places if whole is None else places * whole)
        totals: Floats = np.append(np.bincount(cells, whole) - upper, 0) + np.append(0, upper)
        return totals

    counts = shared(None)
    used = np.flatnonzero(counts > 1e-9)
    means = np.ones(len(used)) if sizes is None else shared(sizes)[used] / counts[used]
    return Units(least + used % width * step, means, counts[used])


def _weights_at_quantile(values: Floats, counts: Floats, z: float) -> Floats:
    """The likeliest weights by which the mean of `values` reaches its quantile at Phi(z)."""
    even: Floats = counts / counts.sum()
    span = float(values.max() - values.min())
    if not span:
        return even
    deviations = (values - even @ values) / span
    squares = counts * deviations * deviations
    spread = math.sqrt(squares.sum())
    z_of_mean = float(squares @ deviations) / (3 * spread**3)
    side = 1 if z >= z_of_mean else -1
    distance = max(abs(z - z_of_mean), _NEAR_THE_MEAN)
    tilted = _tilt(side * deviations, counts, side * z_of_mean, distance, distance / spread)
    share = abs(z - z_of_mean) / distance
    return tilted if share == 1 else even + share * (tilted - even)


def _tilt(
    deviations: Floats, counts: Floats, z_of_mean: float, distance: float, normal: float
) -> Floats:
    """Weights in proportion to 1 / (1 + s × gap), at which z is `distance` above `z_of_mean`.

    A gap is the distance to the largest deviation. These are the saddlepoint's 1 / (1 + t d), so
    one search, for log s, finds both t and the limit. `normal` is the t of a normal mean.
    """
    total, largest = float(counts.sum()), float(deviations.max())
    gaps = largest - deviations
    # Far below `normal`, r is lost to rounding, and its noise could pass for a solution.
    low, high = math.log(normal) - 5, 600.0
    log_s, previous = min(math.log(normal / max(1 - normal * largest, 0.1)), high), None
    for _ in range(100):
        weights = 1 / (1 + math.exp(log_s) * gaps)
        mean = float(counts @ weights) / total
        weights /= mean
        excess = weights - 1
        r = math.sqrt(max(2 * float(counts @ (excess - np.log(weights))), 1e-200))
        v = math.sqrt(max(float(counts @ (excess * excess)), 1e-200))
        reached = r + math.log(v / r) / r - z_of_mean
        miss = math.log(max(reached / distance, 1e-9))
        low, high = (log_s, high) if miss < 0 else (low, log_s)
        if abs(miss) < _TOLERANCE or high - low < _TOLERANCE:
            break
        slope = (miss - previous[1]) / (log_s - previous[0]) if previous else mean * (v / r) ** 2
        previous = log_s, miss
        log_s -= miss / slope if slope > 0 else math.inf
        if not low < log_s < high:
            log_s = (low + high) / 2
    return np.asarray(counts * weights / total)
