"""Forward, backward and floating search: which step comes next, which set is best, its history."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from holdoutguard.results.certificates import Certificate
from holdoutguard.results.display import clipped, printable
from holdoutguard.sklearn.selection.chance import Chance, plain_tol, with_tol
from holdoutguard.sklearn.selection.features import Features, Subset
from holdoutguard.sklearn.selection.step_rules import Step, StepOutcome, StepRule
from holdoutguard_core import extras
from holdoutguard_core.errors import BudgetExhausted

_ROUNDING = 1e-12
_LABELLED_STEPS = 40
_LABEL_LENGTH = 24
_SIGNS = {"add": "+", "widen": "+", "drop": "−"}


@dataclass(frozen=True)
class Goal:
    """`size` is the number of features to end with. Without one, `patience` and `tol` decide.

    With a `tol` of None, a feature must gain more than it would by `chance`.
    """

    direction: str
    size: int | None
    patience: int
    tol: float | None
    chance: Chance


class Stepwise:
    """After `search`, `best` holds the result, and `refusal` what ended it if the budget did."""

    def __init__(self, rule: StepRule, goal: Goal) -> None:
        self._rule, self._goal = rule, goal
        self._features, self._metric = rule.trials.features, rule.run.metric
        backward = goal.direction == "backward"
        self._move = "drop" if backward else "add"
        self._start = self._features.everything if backward else self._features.kept
        self.steps = [Step(StepOutcome("start"), self._start)]
        self.best = self._current = self._start
        self.refusal: BudgetExhausted | None = None
        self._tol = plain_tol(goal.chance.rows) if goal.tol is None else goal.tol
        self._chance: Chance | None = None
        self._losses: dict[Subset, float] = {}
        self._vetoed: dict[str, set[int]] = {"add": set(), "drop": set()}

    @property
    def spent(self) -> float:
        return sum(step.outcome.cost_bits for step in self.steps)

    def search(self) -> str:
        """Returns why it stopped: "size", "patience", "candidates" or "budget"."""
        try:
            self._chance = self._measure_chance()
            reason = self._walk()
            if self._chance is not None:
                self._widen(self._chance)
            return reason
        except BudgetExhausted as refusal:
            self.refusal = refusal
            return "budget"
        finally:
            self._forget_empty_step()

    def _measure_chance(self) -> Chance | None:
        """Try each feature alone, which a forward search has to do anyway."""
        goal, kept, movable = self._goal, self._features.kept, sorted(self._features.movable)
        if goal.size is not None or goal.tol is not None or not movable:
            return None
        subsets = [kept, *(kept | {feature} for feature in movable)]

        def estimate_each() -> list[float] | None:
            try:
                return self._rule.trials.estimates(subsets, also_predict=False)
            except ValueError:
                if self._move == "add":
                    raise
                return None  # a backward search may have a model that needs several columns

        estimates = self._rule.journal.free(estimate_each)
        if estimates is None:
            return None
        without, *each = map(self._metric.to_loss, estimates)
        return goal.chance.screened(without, dict(zip(movable, each, strict=True)))

    def _widen(self, chance: Chance) -> None:
        """Offer all the features that help alone: steps miss those whose gains are small."""
        vetoed = self._vetoed["add"] | set(self.steps[0].outcome.vetoed)
        added = chance.helpful - self.best - vetoed
        if not added or self.best not in self._losses:
            return
        best = next(step for step in self.steps if step.subset == self.best)
        outcome, wider = StepOutcome("widen"), self.best | added
        self.steps.append(Step(outcome, self.best))
        discount = chance.discount(len(self.best - self._features.kept), len(added))
        self._rule.widen(outcome, best, wider, discount)
        if outcome.value is not None:
            outcome.widened_by = sorted(added)
            self.steps[-1] = Step(outcome, wider)
            self._choose(wider)

    def _walk(self) -> str:
        if self._move == "drop" and self._features.movable and not self._has_its_size():
            self._leave_out_leaks()
        idle = 0
        while not self._has_its_size():
            best, options = self.best, self._options(self._move)
            if options and len(self.steps) == 1:
                self._rule.prepare(self._start)
            if not options or not self._step(self._move, options):
                return "candidates"
            if self._start and self._start not in self._losses:
                self._rule.value_start(self.steps[0].outcome, self._start)
                self._note(self.steps[0])
            if self._goal.direction == "floating":
                self._backtrack()
            idle = idle + 1 if self.best == best else 0
            if self._goal.size is None and idle >= self._goal.patience:
                return "patience"
        return "size"

    def _has_its_size(self) -> bool:
        size, wanted = len(self._current), self._goal.size
        return wanted is not None and (size <= wanted if self._move == "drop" else size >= wanted)

    def _leave_out_leaks(self) -> None:
        """Leave out of a backward search the features that work only on the training rows.

        The estimates are worse without them, so no step drops them. A forward search finds them.
        """
        outcome = self.steps[0].outcome
        if not self._rule.doubts(outcome, self._start):
            return
        goal = replace(self._goal, direction="forward", size=None, tol=self._tol)
        forward = Stepwise(self._rule, goal)
        forward.search()
        outcome.cost_bits += forward.spent
        outcome.vetoed = [feature for step in forward.steps for feature in step.outcome.vetoed]
        self.best = self._current = self._start = self._start - set(outcome.vetoed)
        self.steps[0] = Step(outcome, self._start)
        if forward.refusal is not None:
            raise forward.refusal

    def _backtrack(self) -> None:
        """Drop features for as long as that beats every earlier set of the smaller size."""
        while True:
            unseen = [f for f in self._options("drop") if self._current - {f} not in self._losses]
            size = len(self._current) - 1
            rivals = [loss for subset, loss in self._losses.items() if len(subset) == size]
            if size < len(self._features.kept) + 2 or not unseen:
                return  # the forward steps tried every smaller set already
            if not self._step("drop", unseen, min(rivals) * (1 - _ROUNDING)):
                return

    def _options(self, move: str) -> list[int]:
        movable = self._features.movable - self._vetoed[move]
        if move == "add":
            return sorted(movable - self._current)
        return sorted(movable & self._current) if len(self._current) > 1 else []

    def _step(self, move: str, options: list[int], below: float | None = None) -> bool:
        self._rule.trials.announce(f"{len(self._current)} features, {self.spent:.1f} bits")
        # On the way down to a fixed size, to spare a doubtful feature is to drop a better one.
        outcome = StepOutcome(move, forced=self._move == "drop" and self._goal.size is not None)
        self.steps.append(Step(outcome, self._current))
        self._rule.decide(outcome, self._current, options, below)
        if not outcome.forced:
            self._vetoed[move].update(outcome.vetoed)
        if outcome.feature is None:
            self._forget_empty_step()
            return False
        self._current ^= {outcome.feature}
        self.steps[-1] = Step(outcome, self._current)
        self._note(self.steps[-1])
        return True

    def _forget_empty_step(self) -> None:
        outcome = self.steps[-1].outcome
        if outcome.move != "start" and outcome.value is None and not outcome.cost_bits:
            self.steps.pop()

    def _note(self, step: Step) -> None:
        assert step.outcome.value is not None
        self._losses[step.subset] = self._metric.to_loss(step.outcome.value)
        self._choose(min(self._losses, key=self._merit))

    def _choose(self, subset: Subset) -> None:
        if subset != self.best:
            self.best = subset
            self._rule.journal.note_chosen(self._features.named(sorted(subset)))

    def _merit(self, subset: Subset) -> tuple[bool, float, int]:
        """Lower is better. Each feature must earn its place, and ties go to fewer."""
        loss, size = self._losses[subset], len(subset)
        merit = self._chance.merit(loss, size) if self._chance else with_tol(loss, size, self._tol)
        return size != self._goal.size, round(merit, 10), size


def history_of(search: Stepwise, features: Features) -> pd.DataFrame:
    """Row 0 is the start. A row with no `feature` is a step that was paid for and not taken."""
    rows = [
        {
            "move": outcome.move,
            "feature": ", ".join(features.named(outcome.moved)) or None,
            "n_features": len(subset),
            "estimate": outcome.estimate,
            "value": outcome.value,
            "source": outcome.source,
            "cost_bits": outcome.cost_bits,
            "vetoed": features.named(outcome.vetoed),
            "features": features.named(sorted(subset)),
            "best": False,
        }
        for outcome, subset in search.steps
    ]
    rows[[step.subset for step in search.steps].index(search.best)]["best"] = True
    return pd.DataFrame(rows).astype({"estimate": float, "value": float}).rename_axis("step")


def plot_history(
    history: pd.DataFrame, metric: str, certificate: Certificate | None, ax: Any
) -> Any:
    with extras.requires("plot"):
        from matplotlib import pyplot

    if ax is None:
        ax = pyplot.subplots(figsize=(8, 4.5), layout="constrained")[1]
    taken = history.dropna(subset="value")
    ax.plot(taken["value"], marker="o", markersize=4, label="guarded value")
    corrected = taken[taken["source"] == "holdout"]
    if len(corrected):
        ax.plot(corrected["estimate"], "x", color="C1", label="estimate, where it was corrected")
    ax.axvline(history["best"].idxmax(), color="0.4", linestyle=":", label="selected")
    spent = f"{history['cost_bits'].sum():.1f} bits spent on the search"
    ax.set_title(spent if certificate is None else f"{spent}\nCertified {certificate}", size=10)
    ax.set(xlabel="step", ylabel=metric)
    if len(taken) <= _LABELLED_STEPS:
        labels = list(map(_label, taken["move"], taken["feature"], taken["vetoed"]))
        # A column's name is text, even if it holds dollar signs.
        ax.set_xticks(taken.index, labels, rotation=45, ha="right", parse_math=False)
    ax.legend()
    return ax


def _label(move: str, feature: str, vetoed: tuple[str, ...]) -> str:
    if move == "start":
        return move
    shown = printable(clipped(feature, _LABEL_LENGTH))
    return f"{_SIGNS[move]} {shown}" + (f" ({len(vetoed)} vetoed)" if vetoed else "")
