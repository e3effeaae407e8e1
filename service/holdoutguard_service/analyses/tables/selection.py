"""The lasso and forward stepwise, each with the polyhedron of outcomes that select as it did.

Both work on the covariances of centred features of unit length: `gram` is XᵀX and `scores` Xᵀy.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from holdoutguard_service.analyses.multiple_testing import Floats

Stop = Literal["aic", "fixed", "sequential"]

# A feature is redundant if those selected leave less of its variance: the dither alone leaves some.
COLLINEAR = 1e-4
MAX_SELECTED = 200
MAX_STEPS = 50


class NoInference(Exception):
    """The data leave nothing to infer. That reveals something, so it is charged as an answer."""


@dataclass(frozen=True)
class Selection:
    """The selected features, and constraints `slack >= 0` that hold just where they are.

    Feature j's coefficient is `estimates[j] * lengths[j]`, where `estimates[j]` is y along a unit
    vector. Moving y by 1 along that vector adds `slopes[:, j]` to the slack.
    """

    features: list[int]
    estimates: Floats
    lengths: Floats
    slack: Floats
    slopes: Floats


def lasso(gram: Floats, scores: Floats, penalties: Floats) -> Selection:
    """Minimizes ½‖y − Xβ‖² + Σ penalties·|β| and conditions on the support and its signs.

    The constraints on the features left out involve only what is orthogonal to those selected,
    so they never bind. Lee, Sun, Sun and Taylor, 2016.
    """
    active, signs = _follow_path(gram, scores, penalties)
    inverse = _inverse(gram, active)
    fit, shrinkage = inverse @ scores[active], inverse @ (penalties[active] * signs)
    lengths = np.sqrt(np.diag(inverse))
    slack, slopes = signs * (fit - shrinkage), signs[:, None] * inverse / lengths
    return Selection(active, fit / lengths, lengths, slack / lengths, slopes / lengths[:, None])


def _inverse(gram: Floats, active: list[int]) -> Floats:
    return np.asarray(np.linalg.inv(gram[np.ix_(active, active)]), dtype=np.float64)


def _unexplained(gram: Floats, active: list[int], inverse: Floats) -> Floats:
    cross = gram[active]
    left = np.diag(gram) - np.einsum("ij,ij->j", inverse @ cross, cross)
    left[active] = 0
    return np.asarray(left)


@np.errstate(divide="ignore", invalid="ignore")
def _follow_path(gram: Floats, scores: Floats, penalties: Floats) -> tuple[list[int], Floats]:
    """The lasso's exact support and signs, by lowering a multiple of the penalties down to 1.

    An iterative solver stops near the solution, and so can name a polyhedron that y is not in.
    """
    active: list[int] = []
    signs = np.empty(0)
    for _ in range(10 * MAX_SELECTED):
        inverse = _inverse(gram, active)
        fit, shrinkage = inverse @ scores[active], inverse @ (penalties[active] * signs)
        residual, pull = scores - fit @ gram[active], shrinkage @ gram[active]
        # The multiples at which each feature would enter, and each active one would leave.
        margin = penalties - np.sign(residual) * pull
        may_enter = (_unexplained(gram, active, inverse) > COLLINEAR) & (margin > 1e-10 * penalties)
        enters = np.where(may_enter, np.abs(residual) / margin, 0)
        leaves = np.where(signs * shrinkage < 0, fit / shrinkage, 0)
        if max(enters.max(), leaves.max(initial=0)) <= 1:
            return active, signs
        if leaves.max(initial=0) > enters.max():
            leaving = int(leaves.argmax())
            del active[leaving]
            signs = np.delete(signs, leaving)
        elif len(active) < MAX_SELECTED:
            active.append(_first_best(enters))
            signs = np.append(signs, np.sign(residual[active[-1]]))
        else:
            break
    raise NoInference(f"The lasso selects over {MAX_SELECTED} variables. Raise the penalty.")


def _first_best(values: Floats) -> int:
    """Of duplicate features the first wins, whatever the rounding error."""
    return int(np.argmax(values >= values.max() * (1 - 1e-12)))


def forward(gram: Floats, scores: Floats, *, steps: int, stop: Stop, sigma: float) -> Selection:
    """Adds the feature that lowers the squared error most, and conditions on each choice and sign.

    "aic" stops at the first step that gains at most 2σ². "sequential" tests each feature in the
    model of its own step. Tibshirani et al., 2016.
    """
    basis = np.zeros((steps, len(scores)))  # each feature along each step's new direction
    left, residual = np.diag(gram).copy(), scores.copy()
    active: list[int] = []
    along: list[float] = []
    rivals: list[tuple[NDArray[np.intp], Floats, Floats]] = []
    for step in range(steps):
        free = np.flatnonzero(left > COLLINEAR)
        gains = residual[free] / np.sqrt(left[free])
        if not len(free) or (stop == "aic" and np.abs(gains).max() <= np.sqrt(2) * sigma):
            break
        best = _first_best(np.abs(gains))
        feature, norms = int(free[best]), np.sqrt(left[free])
        remainder = gram[feature] - basis[:step, feature] @ basis[:step]
        basis[step] = remainder / norms[best] * np.copysign(1, gains[best])
        active.append(feature)
        along.append(abs(gains[best]))
        rivals.append((free, norms, gains))
        left -= basis[step] ** 2
        residual -= basis[step] * along[-1]
    basis = basis[: len(active)]
    if not active:
        return Selection([], np.empty(0), np.empty(0), np.empty(0), np.empty((0, 0)))
    blocks = [
        _step_constraints(basis, step, along[step], *rival) for step, rival in enumerate(rivals)
    ]
    if stop == "aic":  # The step refused is orthogonal to those taken, so it never binds.
        blocks.append((np.array(along) - np.sqrt(2) * sigma, np.eye(len(along))))
    return _in_terms_of_coefficients(active, basis, np.array(along), blocks, stop)


Block = tuple[Floats, Floats]  # slack, and its slopes along each step's direction


def _step_constraints(
    basis: Floats, step: int, gain: float, free: NDArray[np.intp], norms: Floats, gains: Floats
) -> Block:
    """The winner's signed gain is at least each rival's, and at least its negative."""
    rivals = basis[:, free].T / norms[:, None]
    rivals[:, :step] = 0
    slopes = np.concatenate([-rivals, rivals])
    slopes[:, step] += 1
    slack = np.concatenate([gain - gains, gain + gains])
    binding = np.abs(slopes[:, step]) > COLLINEAR  # not the winner against itself or its copy
    return slack[binding], slopes[binding]


def _in_terms_of_coefficients(
    active: list[int], basis: Floats, along: Floats, blocks: list[Block], stop: Stop
) -> Selection:
    triangle = basis[:, active]
    if stop == "sequential":
        contrasts = np.diag(1 / np.diag(triangle))
    else:
        contrasts = np.asarray(np.linalg.inv(np.triu(triangle)), dtype=np.float64)
    lengths = np.linalg.norm(contrasts, axis=1)
    directions = contrasts / lengths[:, None]
    slack, slopes = (np.concatenate(part) for part in zip(*blocks, strict=True))
    return Selection(active, directions @ along, lengths, slack, slopes @ directions.T)
