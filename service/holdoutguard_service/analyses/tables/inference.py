"""Inference for the coefficients of a selected linear model, given that it was selected."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import scipy

from holdoutguard_service.analyses.multiple_testing import Floats
from holdoutguard_service.analyses.tables import selection
from holdoutguard_service.analyses.tables.selection import NoInference, Selection, Stop
from holdoutguard_service.analyses.tables.truncated import Truncated
from holdoutguard_service.analyses.tables.variables import standardize

Method = Literal["lasso", "forward"]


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


@dataclass(frozen=True)
class Inference:
    """The coefficients in their order of entry. If there are none, `note` says why."""

    coefficients: list[Coefficient] = field(default_factory=list)
    sigma: float | None = None
    penalty: float | None = None
    note: str | None = None


def infer(features: Floats, outcome: Floats, rule: Rule, rng: np.random.Generator) -> Inference:
    """Selects among `features` (one a row; gaps take its mean), with an intercept, and infers.

    Exact if the noise is normal with one variance, and, where that is estimated, if the mean of
    `outcome` is linear in all the features together.
    """
    x, y = standardize(features), standardize(outcome[None])
    norms = np.linalg.norm(x.scores, axis=1)
    design = x.scores / np.where(norms > 0, norms, 1)[:, None]
    lengths, unit = norms * x.scale, float(y.scale[0])  # of the centred columns; y's own unit
    try:
        if unit == 0:
            raise NoInference("The outcome does not vary.")
        return _infer(design, y.scores[0], lengths, unit, rule, rng)
    except NoInference as reason:
        return Inference(sigma=rule.sigma, penalty=rule.penalty, note=str(reason))


@np.errstate(over="ignore")
def _infer(
    design: Floats, y: Floats, lengths: Floats, unit: float, rule: Rule, rng: np.random.Generator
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
    coefficients = [
        _coefficient(chosen, at, to_test, unit / lengths[feature], rule.alpha)
        for at, feature in enumerate(chosen.features)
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
    spanned = variances > selection.COLLINEAR / len(gram) + 1e-14 * variances[-1]
    variances, axes = variances[spanned], axes[:, spanned]
    residual = y - axes @ (axes.T @ (design @ y) / variances) @ design
    df = len(y) - 1 - len(variances)
    sigma = float(np.linalg.norm(residual)) / math.sqrt(df)
    if sigma < 1e-7:
        raise NoInference("The features give the outcome exactly. Leave out those that define it.")
    return Noise(sigma, df)


def _coefficient(
    chosen: Selection, at: int, noise: Noise, unit: float, alpha: float
) -> Coefficient:
    estimate = float(chosen.estimates[at]) / noise.sigma
    law = Truncated.within(estimate, chosen.slack / noise.sigma, chosen.slopes[:, at], noise.df)
    scale = float(chosen.lengths[at]) * float(unit)
    low, high = (bound * noise.sigma * scale for bound in law.interval(alpha))
    coefficient = float(chosen.estimates[at]) * scale
    return Coefficient(chosen.features[at], coefficient, law.p_value(), low, high)
