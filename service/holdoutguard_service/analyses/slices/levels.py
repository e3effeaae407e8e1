"""What a search strategy offers: its candidate slices, one level of depth at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from holdoutguard_core.inputs.arrays import Floats
from holdoutguard_service.analyses.slices.attributes import Attribute
from holdoutguard_service.analyses.slices.conditions import Condition
from holdoutguard_service.analyses.slices.significance import Losses


@dataclass(frozen=True)
class Level:
    """Candidates of one depth that are large enough: their sums, and their literals' numbers."""

    sums: Floats
    literals: NDArray[np.int32]  # one row a candidate

    def containing(self, literals: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Which candidates have all these literals."""
        return np.asarray(np.isin(self.literals, literals).sum(axis=1) == len(literals))


class Strategy(Protocol):
    """A way to list candidates. All but `level` depends on the attributes alone."""

    literals: list[tuple[Condition, ...]]
    # Whether the losses steer which candidates are listed.
    adaptive: bool

    def __init__(self, attributes: Sequence[Attribute], min_size: int) -> None: ...

    def choices(self, depth: int) -> int:
        """How many slices of this depth it could return, whatever the losses."""

    def candidates(self, depth: int) -> int:
        """How many slices of this depth it examines at most."""

    def passes(self, depth: int) -> int:
        """How many times it reads all rows at this depth, at most."""

    def level(self, depth: int, losses: Losses) -> Level:
        """The candidates with `depth` literals. Called with 1, 2, 3 and so on, in turn."""

    def rows(self, literals: NDArray[np.int32]) -> NDArray[np.intp]:
        """The rows of a candidate of the latest level."""
