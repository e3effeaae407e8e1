"""Shares a holdout's 5% risk among all the answers that it will ever give."""

import math
from dataclasses import dataclass
from functools import lru_cache

from holdoutguard_core.pricing import codes

RISK = 0.05
"""The chance that anything a holdout ever certifies is false."""

_LEAST_NOISE = 1e-3
_FAR_TAIL = 30.0
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Wear:
    """The `certificates` that a vault has issued, and the `amount` that its answers have cost.

    Risks are given in nats: a risk of exp(-nats). Claim 10 shows that they sum to `RISK` at most.
    """

    certificates: int = 0
    amount: int = 0

    @property
    def nats_left(self) -> float:
        """The risk that is left for the next answer and all later ones."""
        return math.log((self.certificates + 1) / RISK) + codes.to_bits(self.amount) * math.log(2)

    def certificate_nats(self, share: float, *, is_final: bool = False) -> float:
        """For each end of an interval that has this share of the next certificate's risk."""
        parts = 1 if is_final else self.certificates + 2
        return self.nats_left + math.log(2 * parts / share)

    def gate_nats(self, pass_chance: float) -> float:
        """A gate that is unlikely to pass gets only a small share of the risk.

        If it fails, as expected, almost all of the risk is left for later answers.
        """
        return self.nats_left - math.log(pass_chance)


@lru_cache(maxsize=256)
def critical_value(nats: float, noise: float = 0.0) -> float:
    """What a standard normal value, plus one uniform on ±`noise`, exceeds with that risk.

    A window's rounding is such noise (claim 11).
    """
    noise = max(noise, _LEAST_NOISE)
    value = math.sqrt(2 * nats) + noise
    is_far = value + noise > _FAR_TAIL
    # The tail's log is concave, so secant steps from outside never overshoot.
    step, before = 1.0, -nats - _log_tail(value + 1, noise, is_far)
    while (spare := -nats - _log_tail(value, noise, is_far)) > _TOLERANCE * nats:
        step *= spare / (before - spare)
        value, before = value - step, spare
    return value


def _log_tail(value: float, noise: float, is_far: bool) -> float:
    """The normal tail's mean from `value` - `noise` to `value` + `noise`, by its integral."""
    nearer, farther = (_log_tail_integral(value + each, is_far) for each in (-noise, noise))
    return nearer + math.log(-math.expm1(farther - nearer) / (2 * noise))


def _log_tail_integral(start: float, is_far: bool) -> float:
    log_density = -(start**2 + math.log(2 * math.pi)) / 2
    if is_far:  # the exact form underflows, and this is just above it
        return log_density - math.log(start**2 + 2)
    return math.log(math.exp(log_density) - start * math.erfc(start / math.sqrt(2)) / 2)
