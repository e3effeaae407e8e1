"""A sealed table, and the questions that analysts may ask of it."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from holdoutguard.http.handles import Sealed, segment
from holdoutguard.inputs import containers
from holdoutguard.tables.results import Exploration, Inference, PermutationTest
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.extras import requires

if TYPE_CHECKING:
    import pandas as pd


Names = str | int | Iterable[Any]


class Table(Sealed):
    """A sealed table. Each analysis costs its `alpha`, and asking the same again is free.

    Each raises InvalidRequest or BudgetExhausted before any work, and then costs nothing.
    """

    def describe(self) -> "pd.DataFrame":
        """The variables: their column, kind (number, binary or untestable) and gaps. It is free."""
        with requires("pandas"):
            import pandas as pd

        return pd.DataFrame(self.description.extra["variables"]).astype({"missing": "Int64"})

    def issue_token(
        self,
        name: str,
        role: str = "analyst",
        *,
        allowance_alpha: float | None = None,
        expires_in: float | timedelta | None = None,
    ) -> str:
        """A token for this table alone. It is shown only now."""
        return self._issue_token(name, role, allowance_alpha, expires_in)

    def explore(
        self,
        outcomes: Names,
        factors: Names | None = None,
        *,
        hierarchy: Mapping[str, Any] | None = None,
        aggregate: str | Mapping[str, str] | None = None,
        factor_clusters: int | None = None,
        outcome_clusters: int | None = None,
        max_rows: int | None = None,
        max_columns: int | None = None,
        test: str = "correlation",
        algorithm: str = "group_quality",
        correction: str = "bh",
        alpha: float = 0.05,
    ) -> Exploration:
        """Test `factors` (by default all other columns) against `outcomes`, at the rate `alpha`.

        `hierarchy` maps each group to its columns and subgroups, and may be nested. `aggregate`
        is one name for all groups, or a name by group. docs/tables-explore.md has the rest.
        """
        body = {
            "outcomes": _names(outcomes),
            "factors": _names(factors),
            "hierarchy": None if hierarchy is None else _flatten(hierarchy),
            "aggregates" if isinstance(aggregate, Mapping) else "aggregate": aggregate,
            "factor_clusters": factor_clusters,
            "outcome_clusters": outcome_clusters,
            "max_rows": max_rows,
            "max_columns": max_columns,
            "test": test,
            "algorithm": algorithm,
            "correction": correction,
            "alpha": alpha,
        }
        return self._exploration("POST", "", body)

    def exploration(self, exploration_id: str) -> Exploration:
        """An exploration as it stands, with everyone's expansions. It is free."""
        return self._exploration("GET", segment(exploration_id))

    def expand(self, exploration_id: str, group: str) -> Exploration:
        """As `Exploration.expand`, for whoever has only the exploration's id."""
        return self._exploration("POST", f"{segment(exploration_id)}/expansions", {"group": group})

    def infer(
        self,
        outcome: str | int,
        method: str = "lasso",
        penalty: float | None = None,
        sigma: float | None = None,
        alpha: float = 0.05,
        *,
        features: Names | None = None,
        standardize: bool | None = None,
        steps: int | None = None,
        stop: str | None = None,
    ) -> Inference:
        """Select a linear model by "lasso" or "forward", with p-values that allow for that.

        `penalty` is λ in ½‖y − Xβ‖² + λ‖β‖₁, for centred columns in their own units unless
        `standardize`. Never choose it by cross-validation on these rows. Forward selection stops
        by "aic", after a "fixed" number of `steps`, or tests each step as "sequential".
        """
        body = {
            "outcome": str(outcome),
            "features": _names(features),
            "method": method,
            "penalty": penalty,
            "standardize": standardize,
            "steps": steps,
            "stop": stop,
            "sigma": sigma,
            "alpha": alpha,
        }
        return Inference.parse(self._analyse("POST", "/inferences", body))

    def permutation_test(
        self,
        outcome: str | int,
        features: Names | None = None,
        *,
        permutations: int = 1000,
        folds: int = 5,
        seed: int | None = None,
        alpha: float = 0.05,
    ) -> PermutationTest:
        """Find the subset of `features` that best classifies a binary `outcome`, and test it."""
        body = {
            "outcome": str(outcome),
            "features": _names(features),
            "permutations": permutations,
            "folds": folds,
            "seed": seed,
            "alpha": alpha,
        }
        return PermutationTest.parse(self._analyse("POST", "/permutation-tests", body))

    def _exploration(
        self, method: str, path: str, body: dict[str, Any] | None = None
    ) -> Exploration:
        reply = self._analyse(method, f"/explorations{path}", body)
        return Exploration.parse({**reply, "table": self})

    def _analyse(self, method: str, path: str, body: dict[str, Any] | None) -> dict[str, Any]:
        return self._transport.request(method, f"/tables/{self.id}{path}", body)


def _names(given: Names | None) -> list[str] | None:
    """Columns are sealed under the text of their names."""
    if given is None:
        return None
    if containers.is_frame(given):
        raise InvalidRequest("Pass the names of sealed columns, not a frame of values.")
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [str(given)]
    return list(map(str, given))


def _flatten(hierarchy: Mapping[str, Any]) -> dict[str, list[str] | None]:
    """Nested groups as the service takes them: each lists its subgroups by name."""
    if not isinstance(hierarchy, Mapping):
        raise InvalidRequest(
            "hierarchy: pass a dict from each group to its columns. To derive one, pass "
            "`factor_clusters` or `outcome_clusters`."
        )
    groups: dict[str, list[str] | None] = {}
    for group, members in hierarchy.items():
        inner = _flatten(members) if isinstance(members, Mapping) else {}
        for name, listed in [(str(group), _names(members)), *inner.items()]:
            if name in groups:
                raise InvalidRequest(f"Two groups are named {name!r}. Rename one.")
            groups[name] = listed
    return groups
