"""What a mechanism can be asked. Losses and estimates are losses here: lower is better."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_core.mechanisms import INPUTS, RunInputs
from holdoutguard_core.metrics import Candidates
from holdoutguard_core.metrics.scales import Scale

Noise = Iterator[float]
"""Independent draws from the Laplace distribution of scale 1."""


def system_noise() -> Noise:
    """From the operating system. Tests pass a scripted or seeded iterator instead."""
    while True:
        for word in memoryview(os.urandom(256)).cast("q"):
            yield math.copysign(math.log((abs(word) + 1) / (2**63 + 1)), word)


@dataclass(frozen=True)
class Move:
    """Where a step goes: to models of `size` features, by adding one or by dropping one."""

    size: int | None = None
    adds: bool | None = None


@dataclass(frozen=True)
class Choice:
    """A step's winner, if any, and its holdout loss if its estimate does not stand."""

    index: int | None
    revealed: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Mechanism:
    """All fields are secret. `incumbent` is the best model so far, as each unit's influence."""

    name: ClassVar[str]

    incumbent: Floats | None = None

    @classmethod
    def start(cls, scale: Scale, options: Mapping[str, Any], noise: Noise) -> Self:
        return cls()

    @property
    def takes(self) -> RunInputs:
        return INPUTS[self.name]

    @property
    def calibration(self) -> str | None:
        """The models that the mechanism wants to see before it goes on. This is public."""
        return None

    def public_threshold(self, estimate: float) -> float | None:
        return None

    def contenders(self, estimates: list[float]) -> list[int]:
        """The candidates that may win a step, in a stable sort by estimate. This is public."""
        return sorted(range(len(estimates)), key=estimates.__getitem__)

    def query(
        self, candidates: Candidates, index: int, estimate: float, noise: Noise
    ) -> tuple[float | None, Self]:
        """The loss to disclose, or None if the estimate (or the best so far) stands."""
        raise self._unsupported("queries")

    def compare_with_best(self, loss: float, margin: float) -> tuple[bool, Self]:
        """Where an optional estimate is left out: whether `loss` beats the best by `margin`."""
        raise self._unsupported("query without an estimate")

    def step(
        self, scale: Scale, candidates: Candidates, estimates: list[float], move: Move, noise: Noise
    ) -> tuple[Choice, Self]:
        raise self._unsupported("steps")

    def calibrate(
        self, scale: Scale, models: str, candidates: Candidates, estimates: list[float]
    ) -> Self:
        """Learn from the `models` named. Nothing is disclosed."""
        raise self._unsupported(f"calibration on {models}")

    def _unsupported(self, request: str) -> InvalidRequest:
        return InvalidRequest(
            f"A {self.name} run takes no {request}. Send a {self.takes.requests[0]}, "
            "or start a run under another mechanism."
        )
