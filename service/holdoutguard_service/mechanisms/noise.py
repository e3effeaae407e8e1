"""Noise from the operating system. Tests pass a scripted or seeded iterator instead."""

import math
import os
from collections.abc import Iterator

Noise = Iterator[float]
"""Independent draws from the Laplace distribution of scale 1."""


def system_noise() -> Noise:
    while True:
        for word in memoryview(os.urandom(256)).cast("q"):
            yield math.copysign(math.log((abs(word) + 1) / (2**63 + 1)), word)
