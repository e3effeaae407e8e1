"""Inference for the coefficients of a selected linear model, given that it was selected."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import scipy

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables import noise as secret_noise
from holdoutguard_service.analyses.tables import pairs, robust, selection
from holdoutguard_service.analyses.tables.selection import NoInference, Selection, Stop
from holdoutguard_service.analyses.tables.truncated import Truncated
from holdoutguard_service.analyses.tables.variables import RowGroups, standardize

Method = Literal["lasso", "forward"]

_EXACT_FIT = 0.005  # of the outcome's standard deviation; the dither alone leaves nearly this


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
    discovery: bool = False
    withheld: bool = False  # it would be a discovery if the noise were normal with one variance


@dataclass(frozen=True)
class Inference:
    """The coefficients in their order of entry. If there are none, `note` says why."""

    coefficients: list[Coefficient] = field(default_factory=list)
    sigma: float | None = None
    penalty: float | None = None
    note: str | None = None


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
    `fixed_noise` has two secret normal numbers for each feature, for `noise.jitter`.
    """
    x, y = standardize(features), standardize(outcome[None])
    norms = np.linalg.norm(x.scores, axis=1)
    design = x.scores / np.where(norms > 0, norms, 1)[:, None]
    lengths, unit = norms * x.scale, float(y.scale[0])  # of the centred columns; y's own unit
    fresh, fixed = rng.normal(size=(2, len(design), 2))
    normals = (fresh + (fixed if fixed_noise is None else fixed_noise)) / math.sqrt(2)
    try:
        if unit == 0:
            raise NoInference("The outcome does not vary.")
        return _infer(design, y.scores[0], lengths, unit, rule, rng, groups, normals)
    except NoInference as reason:
        return Inference(sigma=rule.sigma, penalty=rule.penalty, note=str(reason))


@np.errstate(over="ignore")
def _infer(
    design: Floats,
    y: Floats,
    lengths: Floats,
    unit: float,
    rule: Rule,
    rng: np.random.Generator,
    groups: RowGroups,
    normals: Floats,
) -> Inference:
    gram, scores = design @ design.T, design @ y
    noise = Noise(rule.sigma / unit, math.inf) if rule.sigma else _noise(design, gram, y)
    to_select, to_test = noise.split(rng) if rule.selects_by_sigma else (noise, noise)
    penalty = None
    if rule.method == "forward":
        chosen = selection.forward(
            gram, scores, steps=rule.steps, stop=rule.stop, sigma=to_select.sigma
        )
    else:
        as_penalized = np.where(rule.standardize | (lengths == 0), math.sqrt(len(y)), lengths)
        penalty = rule.penalty or default_penalty(as_penalized[lengths > 0], to_select.sigma * unit)
        chosen = selection.lasso(gram, scores, penalty / unit / as_penalized)
    checks = _checks(design[chosen.features], y, rule, groups, normals[chosen.features])
    trusted = rule.sigma is not None and groups is None
    coefficients = [
        _coefficient(
            chosen,
            at,
            to_test,
            unit / lengths[feature],
            rule.alpha,
            check,
            len(design),
            trusted=trusted,
        )
        for (at, feature), check in zip(enumerate(chosen.features), checks, strict=True)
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
    """A coefficient's robust p-value, ignoring selection, and how much wider its interval is."""

    p_value: float
    widening: float


@np.errstate(divide="ignore", invalid="ignore")
def _checks(
    selected: Floats, y: Floats, rule: Rule, groups: RowGroups, normals: Floats
) -> Iterator[_Check]:
    """Tests each feature against the outcome, with the model's other features taken out of both."""
    basis, triangle = np.linalg.qr(selected.T)
    stepwise = rule.method == "forward" and rule.stop == "sequential"
    directions = basis.T if stepwise else np.linalg.inv(triangle) @ basis.T
    residual = y if stepwise else y - basis @ (y @ basis)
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
        jitters = secret_noise.jitter(np.fmax(found.support.item(), 1), normal)
        p_value = secret_noise.weakened(np.nan_to_num(found.p_value, nan=1.0), jitters[0])
        yield _Check(p_value.item(), float(min(widening, 1e6) * jitters[1]))


def _coefficient(
    chosen: Selection,
    at: int,
    noise: Noise,
    unit: float,
    alpha: float,
    check: _Check,
    candidates: int,
    *,
    trusted: bool,
) -> Coefficient:
    """If the noise is `trusted` to be as stated, `check` bears on the discovery alone."""

    def law_at(sigma: float) -> Truncated:
        estimate = float(chosen.estimates[at]) / sigma
        return Truncated.within(estimate, chosen.slack / sigma, chosen.slopes[:, at], noise.df)

    sigma = noise.sigma * (1 if trusted else check.widening)
    law, scale = law_at(sigma), float(chosen.lengths[at]) * float(unit)
    low, high = (bound * sigma * scale for bound in law.interval(alpha))
    p_value = law.p_value()
    if not trusted:
        selected_by_chance = max(law.chance_of_selection(), 1 / candidates)
        p_value = min(max(p_value, check.p_value / selected_by_chance), 1.0)
        if p_value > alpha:
            low, high = min(low, 0.0), max(high, 0.0)
    significant = law_at(noise.sigma).p_value() * len(chosen.features) <= alpha
    discovery = significant and max(check.p_value * candidates, p_value) <= alpha
    estimate = float(chosen.estimates[at]) * scale
    withheld = significant and not discovery
    return Coefficient(chosen.features[at], estimate, p_value, low, high, discovery, withheld)
