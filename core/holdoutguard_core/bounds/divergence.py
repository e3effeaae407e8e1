"""The guarantee: with probability 1 - BETA, for all of a holdout's certificates at once,

    rows * kl(holdout loss, true loss) <= bits * ln 2 + ln(2 m (m + 1) / BETA)

This is the description-length argument of Dwork et al. (2015), applied along the transcript.
It assumes independent rows and losses in [0, 1].
"""

import math

BETA = 0.05


def slack(bits: float, number: int) -> float:
    """The right-hand side, for certificate `number` after `bits` were disclosed."""
    return bits * math.log(2) + math.log(2 * number * (number + 1) / BETA)


def kl(observed: float, true: float) -> float:
    """The divergence between two coins; `true` is strictly between 0 and 1."""
    heads = observed * math.log(observed / true) if observed > 0 else 0.0
    tails = (1 - observed) * (math.log1p(-observed) - math.log1p(-true)) if observed < 1 else 0.0
    return heads + tails


def interval(low: float, high: float, rows: float, slack: float) -> tuple[float, float]:
    """All true means that the guarantee allows, given a holdout mean in [`low`, `high`]."""
    return _farthest(low, 0.0, slack / rows), _farthest(high, 1.0, slack / rows)


def _farthest(observed: float, outside: float, divergence: float) -> float:
    inside = observed = min(max(observed, 0.0), 1.0)
    for _ in range(64):
        middle = (inside + outside) / 2
        if middle in (inside, outside):
            break
        if kl(observed, middle) <= divergence:
            inside = middle
        else:
            outside = middle
    return outside
