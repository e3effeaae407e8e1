"""A quick hash of integers. It decides which side each row is dealt to, so it never changes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def scramble(numbers: NDArray[Any], salt: int = 0) -> Hashes:
    """A hash of each 64-bit integer, by SplitMix64's finaliser. It is quick, and no cipher."""
    hashes: Hashes = numbers.astype(np.uint64)
    hashes += np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    hashes ^= hashes >> np.uint64(31)
    return hashes
