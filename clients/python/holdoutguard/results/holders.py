"""What `Client.holders` finds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from holdoutguard_core.inputs.rows import Mask

if TYPE_CHECKING:
    from holdoutguard.holdout import Holdout


@dataclass(frozen=True, eq=False)
class Holder:
    """A holdout that shares rows with yours. `held` flags those that it has sealed now.

    `former` flags those that left it, at a refresh or its retirement. Unless it is `complete`, it
    has more of your rows than these, which it knows under other keys.
    """

    holdout: "Holdout"
    held: Mask
    former: Mask
    complete: bool

    @property
    def retired(self) -> bool:
        return bool(self.holdout.overview["budget"]["status"] == "retired")
