"""Forward, backward and floating search: which step comes next, when to stop, which set is best."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from holdoutguard.sklearn.selection.features import Subset
from holdoutguard.sklearn.selection.step_rules import StepOutcome, StepRule
from holdoutguard_core.errors import BudgetExhausted

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Rules:
    """`size` is the number of features to end with. Without one, `patience` and `tol` decide."""

    direction: str
    size: int | None
    patience: int
    tol: float


class Step(NamedTuple):
    """A verdict, and the features after it."""

    verdict: StepOutcome
    subset: Subset


class Stepwise:
    """After `search`, `best` holds the result, and `refusal` what ended it if the budget did."""

    def __init__(self, referee: StepRule, rules: Rules) -> None:
        self._referee, self._rules = referee, rules
        self._features, self._metric = referee.trials.features, referee.run.metric
        backward = rules.direction == "backward"
        self._move = "drop" if backward else "add"
        self._start = self._features.everything if backward else self._features.kept
        self.steps = [Step(StepOutcome("start"), self._start)]
        self.best = self._current = self._start
        self.refusal: BudgetExhausted | None = None
        self._losses: dict[Subset, float] = {}
        self._vetoed: dict[str, set[int]] = {"add": set(), "drop": set()}

    @property
    def spent(self) -> float:
        return sum(step.verdict.cost_bits for step in self.steps)

    def search(self) -> str:
        """Returns why it stopped: "size", "patience", "candidates" or "budget"."""
        try:
            return self._walk()
        except BudgetExhausted as refusal:
            self.refusal = refusal
            self._forget_empty_step()
            return "budget"

    def _walk(self) -> str:
        if self._move == "drop" and self._features.movable and not self._has_its_size():
            self._screen()
        idle = 0
        while not self._has_its_size():
            best, options = self.best, self._options(self._move)
            if options and len(self.steps) == 1:
                self._referee.prepare(self._start)
            if not options or not self._step(self._move, options):
                return "candidates"
            if self._start and self._start not in self._losses:
                self._referee.appraise(self.steps[0].verdict, self._start)
                self._note(self.steps[0])
            if self._rules.direction == "floating":
                self._backtrack()
            idle = idle + 1 if self.best == best else 0
            if self._rules.size is None and idle >= self._rules.patience:
                return "patience"
        return "size"

    def _has_its_size(self) -> bool:
        size, wanted = len(self._current), self._rules.size
        return wanted is not None and (size <= wanted if self._move == "drop" else size >= wanted)

    def _screen(self) -> None:
        """Leave out of a backward search the features that work only on the training rows.

        The estimates are worse without them, so no step drops them. A forward search finds them.
        """
        verdict = self.steps[0].verdict
        if not self._referee.doubts(verdict, self._start):
            return
        scout = Stepwise(self._referee, replace(self._rules, direction="forward", size=None))
        scout.search()
        verdict.cost_bits += scout.spent
        verdict.vetoed = [feature for step in scout.steps for feature in step.verdict.vetoed]
        self.best = self._current = self._start = self._start - set(verdict.vetoed)
        self.steps[0] = Step(verdict, self._start)
        if scout.refusal is not None:
            raise scout.refusal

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
        self._referee.trials.announce(f"{len(self._current)} features, {self.spent:.1f} bits")
        # On the way down to a fixed size, to spare a doubtful feature is to drop a better one.
        verdict = StepOutcome(move, forced=self._move == "drop" and self._rules.size is not None)
        self.steps.append(Step(verdict, self._current))
        self._referee.decide(verdict, self._current, options, below)
        if not verdict.forced:
            self._vetoed[move].update(verdict.vetoed)
        if verdict.feature is None:
            self._forget_empty_step()
            return False
        self._current ^= {verdict.feature}
        self.steps[-1] = Step(verdict, self._current)
        self._note(self.steps[-1])
        return True

    def _forget_empty_step(self) -> None:
        verdict = self.steps[-1].verdict
        if verdict.move != "start" and verdict.feature is None and not verdict.cost_bits:
            self.steps.pop()

    def _note(self, step: Step) -> None:
        assert step.verdict.value is not None
        self._losses[step.subset] = self._metric.to_loss(step.verdict.value)
        self.best = min(self._losses, key=self._merit)

    def _merit(self, subset: Subset) -> tuple[bool, float, int]:
        """Lower is better. Each feature must earn a share `tol` of the loss; ties go to fewer."""
        loss, size = self._losses[subset], len(subset)
        penalised = math.log(loss) + size * math.log1p(self._rules.tol) if loss > 0 else -math.inf
        return size != self._rules.size, round(penalised, 10), size
