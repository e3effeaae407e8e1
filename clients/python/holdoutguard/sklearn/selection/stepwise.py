"""Forward, backward and floating search: which step comes next, which set is best, its history."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from holdoutguard.results.certificates import Certificate
from holdoutguard.results.display import clipped, printable
from holdoutguard.sklearn.selection.features import Features, Subset
from holdoutguard.sklearn.selection.step_rules import Step, StepOutcome, StepRule
from holdoutguard_core import extras
from holdoutguard_core.errors import BudgetExhausted

_LARGEST_PLAIN_TOL, _PLAIN_GAIN = 0.005, 8
_LARGEST_EXPONENT = 700  # beyond this, exp overflows
_COIN_TOSS = 0.5  # a constant model's F1 can be 0, and to beat that shows nothing

# These were set by simulation, on other splits than the benchmark reports.
_MEAN_MARGIN, _RATE_MARGIN = 1, 4
_RARITY_WEIGHT = 4
_IN_SAMPLE_GAIN = 6  # what a useless feature gains more on the rows that it was fitted to
_GAIN_PER_SQUARED_ERROR = 32  # a step's two models err on mostly the same rows
_LUCK_PER_LOG_FEATURES = 2.5

_ROUNDING = 1e-12
_LABELLED_STEPS = 40
_LABEL_LENGTH = 24
_SIGNS = {"add": "+", "widen": "+", "drop": "−"}


def plain_tol(rows: int) -> float:
    """The least share of the loss that a feature must save."""
    return min(_LARGEST_PLAIN_TOL, _PLAIN_GAIN / rows)


def with_tol(loss: float, size: int, tol: float) -> float:
    """A set's merit, lower being better, if each feature must save a share `tol` of the loss."""
    return math.log(loss) + size * math.log1p(tol) if loss > 0 else -math.inf


@dataclass(frozen=True)
class Chance:
    """How much of a search's gain is luck, judged by how many features help on their own.

    Gains are put on a scale where a useless feature's is about χ², so the best of p gains 2 log p.
    For a mean loss that is rows · log(before / after), a likelihood ratio. A rate, such as error or
    AUC, moves by whole rows and is far noisier, so its gains are counted in standard errors.

    Estimates come from `rows` training rows, and are `in_sample` if there are no folds.
    After `screened`, `helpful` are those of the `features` that beat chance on their own.
    """

    rows: int
    in_sample: bool
    is_rate: bool
    features: int = 1
    helpful: Subset = frozenset()

    def screened(self, loss_without: float, losses_with: Mapping[int, float]) -> Self:
        """A step-up test, as Benjamini and Hochberg's: the k-th best must gain 2 log(p / k)."""
        ranked, count = sorted(losses_with, key=losses_with.__getitem__), 0
        for rank, feature in enumerate(ranked, 1):
            if self._gains(loss_without, losses_with[feature], 2 * math.log(len(ranked) / rank)):
                count = rank
        return replace(self, features=len(ranked), helpful=frozenset(ranked[:count]))

    def merit(self, loss: float, size: int) -> float:
        """Lower is better. The rarer helpful features are, the more each feature must gain."""
        rarity = _RARITY_WEIGHT * math.log(self.features / max(len(self.helpful), 1))
        gain = max(rarity, self.rows * plain_tol(self.rows)) + self.in_sample * _IN_SAMPLE_GAIN
        if self.is_rate:
            return self._standard_errors(loss) + size * math.sqrt(gain / _GAIN_PER_SQUARED_ERROR)
        return with_tol(loss, size, math.expm1(gain / self.rows))

    def discount(self, chosen: int, added: int) -> float:
        """The factor on a wider set's loss that puts it level with a stepwise set's.

        The `chosen` features each won a contest, which flatters their estimate. A wider set loses
        that luck only as far as the `added` ones dilute it. The 2 is for the choice of the size.
        With no folds, each added feature flatters the wider set in turn.
        """
        luck = _LUCK_PER_LOG_FEATURES * math.log(self.features) * min(chosen + 2, added)
        flattery = self.in_sample * _IN_SAMPLE_GAIN * added
        return math.exp(min((flattery - luck) / self.rows, _LARGEST_EXPONENT))

    def _gains(self, before: float, after: float, needed: float) -> bool:
        needed += self.in_sample * _IN_SAMPLE_GAIN
        if not self.is_rate:
            return after < before * math.exp(-(needed + _MEAN_MARGIN) / self.rows)
        drop = self._standard_errors(min(before, _COIN_TOSS)) - self._standard_errors(after)
        return drop > math.sqrt((needed + _RATE_MARGIN) / 2)

    def _standard_errors(self, rate: float) -> float:
        """On this scale, a Poisson count's noise is 1."""
        return 2 * math.sqrt(self.rows * max(rate, 0))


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
