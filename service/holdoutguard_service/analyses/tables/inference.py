"""Inference for the coefficients of a selected linear model, given that it was selected."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import scipy

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables import pairs, robust, selection
from holdoutguard_service.analyses.tables.selection import NoInference, Selection, Stop
from holdoutguard_service.analyses.tables.single_rows import jitter, weakened
from holdoutguard_service.analyses.tables.variables import RowGroups, standardize

Method = Literal["lasso", "forward"]

_EXACT_FIT = 0.005  # of the outcome's standard deviation; the dither alone leaves nearly this
FLAT = 1e-11  # a slope this small is rounding error
TIE = 0.005  # standard errors; the dither parts a tie by less
FARTHEST = 1e6  # standard errors; a bound beyond it is reported as infinite


@dataclass(frozen=True)
class Rule:
    """How to select. Without `sigma`, there must be more rows than features."""

    method: Method = "lasso"
    penalty: float | None = None
    standardize: bool = True
    stop: Stop = "aic"
    steps: int = selection.MAX_STEPS
    sigma: float | None = None
    alpha: float = 0.05

    @property
    def selects_by_sigma(self) -> bool:
        """Whether σ decides how many features are selected."""
        return self.penalty is None if self.method == "lasso" else self.stop == "aic"


class Noise(NamedTuple):
    """The noise's standard deviation; `df` is infinite if it is known."""

    sigma: float
    df: float

    def split(self, rng: np.random.Generator) -> tuple["Noise", "Noise"]:
        """Two independent estimates, as if from two random halves of the residual space.

        An estimate that happens to be low lets more noise be selected and then makes it look
        significant. With one half to select and the other to test, the test stays exact.
        """
        if self.df == math.inf:
            return self, self
        share, half = rng.beta(self.df / 4, self.df / 4), self.df / 2
        first, second = (self.sigma * math.sqrt(2 * part) for part in (share, 1 - share))
        return Noise(first, half), Noise(second, half)


class Coefficient(NamedTuple):
    """A selected feature's least-squares coefficient, in the units of the table."""

    feature: int
    estimate: float
    p_value: float
    low: float
    high: float
    discovery: bool
    withheld: bool  # it would be a discovery if the noise were normal with one variance


@dataclass(frozen=True)
class Inference:
    """The coefficients in their order of entry. If there are none, `note` says why."""

    coefficients: list[Coefficient] = field(default_factory=list)
    sigma: float | None = None
    penalty: float | None = None
    note: str | None = None


@np.errstate(divide="ignore", over="ignore")
def infer(
    features: Floats,
    outcome: Floats,
    rule: Rule,
    rng: np.random.Generator,
    groups: RowGroups = None,
    fixed_noise: Floats | None = None,
) -> Inference:
    """Selects among `features` (one a row; gaps take its mean), with an intercept, and infers.

    The selective test is exact for normal noise with one variance. A discovery must also pass
    a test that assumes neither, corrected for every feature that could have been selected.
    `fixed_noise` has two secret normal numbers for each feature, for `jitter`.
    """
    x, scaled = standardize(features), standardize(outcome[None])
    y, unit = scaled.scores[0], float(scaled.scale[0])
    norms = np.linalg.norm(x.scores, axis=1)
    design = x.scores / np.where(norms > 0, norms, 1)[:, None]
    lengths = norms * x.scale  # of the centred columns, in their own units
    fresh, fixed = rng.normal(size=(2, len(design), 2))
    normals = (fresh + (fixed if fixed_noise is None else fixed_noise)) / math.sqrt(2)
    gram, scores, penalty = design @ design.T, design @ y, None
    try:
        if unit == 0:
            raise NoInference("The outcome does not vary.")
        noise = Noise(rule.sigma / unit, math.inf) if rule.sigma else _noise(design, gram, y)
        (sigma, _), to_test = noise.split(rng) if rule.selects_by_sigma else (noise, noise)
        if rule.method == "forward":
            chosen = selection.forward(gram, scores, steps=rule.steps, stop=rule.stop, sigma=sigma)
        else:
            as_penalized = np.where(rule.standardize | (lengths == 0), math.sqrt(len(y)), lengths)
            penalty = rule.penalty or default_penalty(as_penalized[lengths > 0], sigma * unit)
            chosen = selection.lasso(gram, scores, penalty / unit / as_penalized)
    except NoInference as reason:
        return Inference(sigma=rule.sigma, penalty=rule.penalty, note=str(reason))
    checks = _checks(design[chosen.features], y, rule, groups, normals[chosen.features])
    coefficients = [
        _coefficient(chosen, at, check, to_test, unit / lengths, rule.alpha)
        for at, check in enumerate(checks)
    ]
    note = None if coefficients else "No variable was selected."
    return Inference(coefficients, rule.sigma or noise.sigma * unit, penalty, note)


def default_penalty(lengths: Floats, sigma: float) -> float:
    """The λ that about one feature would pass if the outcome were pure noise.

    It depends on the outcome through σ alone. A λ chosen by cross-validation depends on all of
    it, and breaks the guarantee.
    """
    if not len(lengths):
        raise NoInference("No feature varies.")
    return float(-scipy.special.ndtri(0.5 / (len(lengths) + 1)) * sigma * np.median(lengths))


def _noise(design: Floats, gram: Floats, y: Floats) -> Noise:
    """σ from the fit on all features: selection does not bias it."""
    variances, axes = np.linalg.eigh(gram)
    spanned = variances > 1e-9 / len(gram) + 1e-14 * variances[-1]
    variances, axes = variances[spanned], axes[:, spanned]
    residual = y - axes @ (axes.T @ (design @ y) / variances) @ design
    df = len(y) - 1 - len(variances)
    sigma = float(np.linalg.norm(residual)) / math.sqrt(df)
    if sigma < _EXACT_FIT:
        raise NoInference("The features give the outcome exactly. Leave out those that define it.")
    return Noise(sigma, df)


class _Check(NamedTuple):
    """A coefficient's robust p-value, ignoring selection, and how much wider its interval is.

    If the noise is `trusted` to be as the analyst stated, this bears on the discovery alone.
    """

    p_value: float
    widening: float
    trusted: bool


@np.errstate(divide="ignore", invalid="ignore")
def _checks(
    selected: Floats, y: Floats, rule: Rule, groups: RowGroups, normals: Floats
) -> Iterator[_Check]:
    """Tests each feature against the outcome, with the model's other features taken out of both."""
    basis, triangle = np.linalg.qr(selected.T)
    stepwise = rule.method == "forward" and rule.stop == "sequential"
    directions = basis.T if stepwise else np.linalg.inv(triangle) @ basis.T
    residual = y if stepwise else y - basis @ (y @ basis)
    trusted = rule.sigma is not None and groups is None
    only_pair = np.zeros(1, np.intp), np.zeros(1, np.intp)
    for direction, normal in zip(directions, normals, strict=True):
        x = direction / np.linalg.norm(direction)
        if stepwise:
            residual = residual - (x @ y) * x
        pair = x[None], (residual + (x @ y) * x)[None]
        found = pairs.compare(*pair, "correlation", groups)
        slope = robust.slopes(*pair, only_pair, groups).forward
        plain_t = (x @ y) / np.sqrt(residual @ residual / (len(y) - 1))
        freedom = max(slope.support[0] - 1, 1), len(y) - 1
        quantiles = scipy.special.stdtrit(freedom, rule.alpha / 2)
        widening = np.fmax(plain_t / slope.t[0] * quantiles[0] / quantiles[1], 1)
        jitters = jitter(np.fmax(found.support.item(), 1), normal)
        p_value = weakened(np.nan_to_num(found.p_value, nan=1.0), jitters[0])
        yield _Check(p_value.item(), float(min(widening, 1e6) * jitters[1]), trusted)


def _coefficient(
    chosen: Selection, at: int, check: _Check, noise: Noise, units: Floats, alpha: float
) -> Coefficient:
    """`units` turn each candidate feature's coefficient into the table's units."""
    feature, candidates = chosen.features[at], len(units)

    def law_at(sigma: float) -> Truncated:
        estimate = float(chosen.estimates[at]) / sigma
        return Truncated.within(estimate, chosen.slack / sigma, chosen.slopes[:, at], noise.df)

    sigma = noise.sigma * (1 if check.trusted else check.widening)
    law, scale = law_at(sigma), float(chosen.lengths[at]) * float(units[feature])
    low, high = (bound * sigma * scale for bound in law.interval(alpha))
    p_value = law.p_value()
    if not check.trusted:
        selected_by_chance = max(law.chance_of_selection(), 1 / candidates)
        p_value = min(max(p_value, check.p_value / selected_by_chance), 1.0)
        if p_value > alpha:
            low, high = min(low, 0.0), max(high, 0.0)
    significant = law_at(noise.sigma).p_value() * len(chosen.features) <= alpha
    discovery = significant and max(check.p_value * candidates, p_value) <= alpha
    estimate = float(chosen.estimates[at]) * scale
    withheld = significant and not discovery
    return Coefficient(feature, estimate, p_value, low, high, discovery, withheld)


@dataclass(frozen=True)
class Truncated:
    """An estimate, and how far it could fall or rise under the same selection; in standard errors.

    By the polyhedral lemma, it is a truncated normal if σ is known (infinite `df`). With σ
    estimated it is a truncated t, and still exact: see `_moved`.
    """

    estimate: float
    fall: float
    rise: float
    df: float = math.inf

    @classmethod
    def within(cls, estimate: float, slack: Floats, slopes: Floats, df: float) -> "Truncated":
        """Under constraints `slack >= 0`, each of which gains its slope for a standard error."""
        fall, rise = (
            float((slack[side] / np.abs(slopes[side])).min(initial=math.inf))
            for side in (slopes > FLAT, slopes < -FLAT)
        )
        return cls(estimate, fall, rise, df)

    @property
    def is_tied(self) -> bool:
        """Discrete data can tie in the selection, which would read as a p-value of 0."""
        return min(self.fall, self.rise) < TIE

    def p_value(self) -> float:
        """Two-sided, for a true value of zero."""
        return 1.0 if self.is_tied else min(1.0, 2 * min(self._tails(0.0)))

    def chance_of_selection(self) -> float:
        """That a true value of zero gives an estimate as far out as this selection requires."""
        least = self.estimate - self.fall if self.estimate > 0 else -self.estimate - self.rise
        return 2 * math.exp(log_tail(max(least, 0.0), self.df))

    def interval(self, alpha: float) -> tuple[float, float]:
        """The true values that a two-sided test at `alpha` does not reject."""
        if self.is_tied:
            return -math.inf, math.inf
        return self._bound(-1, alpha / 2), self._bound(1, alpha / 2)

    def _bound(self, direction: int, level: float) -> float:
        from scipy.optimize import brentq  # slow to import

        def excess(distance: float) -> float:
            below, above = self._tails(self.estimate + direction * distance)
            return (below if direction > 0 else above) - level

        # Next to a limit, the whole interval can lie to one side of the estimate.
        outward = 1 if excess(0.0) > 0 else -1
        near, far = 0.0, float(outward)
        while excess(far) * outward > 0:
            if abs(far) > FARTHEST:
                return direction * outward * math.inf
            near, far = far, far * 2
        return self.estimate + direction * float(brentq(excess, near, far, xtol=1e-10))

    def _tails(self, mean: float) -> tuple[float, float]:
        """The chances of an estimate below and above this one, if the true value is `mean`."""
        t = self.estimate - mean
        low, high = -self._moved(-t, self.fall), self._moved(t, self.rise)
        below, above = _log_mass(low, t, self.df), _log_mass(t, high, self.df)
        total = np.logaddexp(below, above)
        if total == -math.inf:
            return 0.5, 0.5  # the selection pins the estimate down, so it is no evidence
        return math.exp(below - total), math.exp(above - total)

    def _moved(self, t: float, rise: float) -> float:
        """The t statistic of an estimate that is higher by `rise`.

        The test conditions on the squared error plus the residual sum of squares, which is
        sufficient for σ. So what the one gains, the other loses.
        """
        if rise == math.inf:
            return math.inf
        left = 1 - rise * (2 * t + rise) / self.df
        return (t + rise) / math.sqrt(left) if left > 0 else math.copysign(math.inf, t + rise)


def _log_mass(low: float, high: float, df: float) -> float:
    """log P(low < T < high), from whichever tail keeps its digits."""
    if not low < high:
        return -math.inf
    if high < -low:
        low, high = -high, -low
    outer, inner = log_tail(low, df), log_tail(high, df)
    return outer + math.log(-math.expm1(inner - outer)) if inner < outer else -math.inf


def log_tail(t: float, df: float) -> float:
    """log P(T > t), also where the probability itself underflows. Infinite `df` is the normal."""
    if df == np.inf or t == np.inf:
        return float(scipy.special.log_ndtr(-t))
    if t < 30:
        return float(np.log(scipy.special.stdtr(df, -t)))
    # The incomplete beta function as a series whose terms fall by about 1 / t² each.
    ratio, term, series = df / t / t, 1.0, 1.0
    for k in range(8):
        term *= -ratio * (k + 0.5) / (df / 2 + 1 + k)
        series += term
    log_scale = np.log(df) + scipy.special.betaln(df / 2, 0.5)
    return float(np.log(series) + np.log1p(ratio) / 2 - df / 2 * np.log1p(t * t / df) - log_scale)
