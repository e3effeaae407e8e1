"""Decides each step of a search by asking the run, and keeps a journal from which to resume."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import orjson

from holdoutguard.results.answers import Winner
from holdoutguard.run import Run
from holdoutguard.sklearn.selection.features import Subset
from holdoutguard.sklearn.selection.trials import Trials
from holdoutguard_core import limits
from holdoutguard_core.errors import Conflict, InvalidRequest

T = TypeVar("T")

_FIRST_FORMAT, _FORMAT = "holdoutguard feature selection 1", "holdoutguard feature selection 2"
_CHOSEN = "chosen_so_far"

_STEP_BYTES = limits.BODY_BYTES // 2
_CALIBRATION_MODELS = 200  # enough for a mean or a near-maximum


class Journal:
    """Records what a search has computed and been told, so that it resumes without paying twice.

    A search is a function of these records: resuming runs it again from the start, on them.
    `fingerprint` stands for the data and the settings. With a `path`, records go to disk.
    """

    def __init__(self, fingerprint: str, path: Path | None = None) -> None:
        self.fingerprint, self._path = fingerprint, path
        self.has_first_format = False
        """Such a search stops by a fixed `tol`, and its records fit no other rule."""
        try:
            self._records: list[Any] = [] if path is None else self._load(path)
        except OSError as error:
            raise InvalidRequest(
                f"The checkpoint {path} cannot be used ({error.strerror}). "
                "Name a file in a folder that you may write to."
            ) from None
        self.rewind()

    def rewind(self) -> None:
        self._may_lack_a_reply = bool(self._records)
        self._unread, self._answers = deque(self._records), 0

    def free(self, compute: Callable[[], T]) -> T:
        """The next record, or else what `compute` returns, which must be plain JSON."""
        if self._unread:
            recorded: T = self._unread.popleft()
            return recorded
        value = compute()
        self._records.append(value)
        if self._path is not None:
            _append(self._path, value)
        return value

    def note_chosen(self, names: Sequence[str]) -> None:
        """For whoever reads the file after a crash. Resuming skips these lines."""
        if self._path is not None and not self._unread:
            _append(self._path, {_CHOSEN: list(names)})

    def paid(self, run: Run, ask: Callable[[], Winner]) -> Winner:
        """The same for a request that `run` charges for."""

        def reply() -> dict[str, Any]:
            winner = (self._may_lack_a_reply and self._lost_reply(run)) or ask()
            self._may_lack_a_reply = False
            return {"winner": asdict(winner), "answers": self._answers + 1}

        record = self.free(reply)
        self._answers = record["answers"]
        return Winner.parse(record["winner"])

    def _lost_reply(self, run: Run) -> Winner | None:
        """The audit log has the answer to a request that was cut off after it was charged."""
        described = run.describe()
        answers = described["answers"]
        if answers == self._answers:
            return None
        if answers != self._answers + 1:
            raise Conflict(
                f"The run {run.name!r} has expired, or another job went on with it. "
                "Delete the checkpoint to start afresh."
            )
        entries = run.holdout.audit(run=described["name_in_log"], newest_first=True)
        details = next((entry.details for entry in entries if entry.answers), None)
        if details is None:
            raise Conflict(
                f"The last answer of the run {run.name!r} went to another token. Resume with "
                "that token, or delete the checkpoint to start afresh."
            )
        return Winner.parse(details if "index" in details else details["answers"][0] | {"index": 0})

    def _load(self, path: Path) -> list[Any]:
        header = {"format": _FORMAT, "fingerprint": self.fingerprint}
        content = path.read_bytes() if path.exists() else b""
        if not content:
            _append(path, header)
            return []
        *lines, torn = content.split(b"\n")
        try:
            first, *records = map(orjson.loads, lines)
        except ValueError:
            first = None
        if not isinstance(first, dict) or first.get("format") not in (_FIRST_FORMAT, _FORMAT):
            raise InvalidRequest(
                f"{path} is no checkpoint that this release reads. Name a new file."
            )
        if first.get("fingerprint") != self.fingerprint:
            raise InvalidRequest(
                f"{path} is the checkpoint of a fit with other data, settings or holdout. "
                "Delete it, or name a new file."
            )
        self.has_first_format = first["format"] == _FIRST_FORMAT
        os.truncate(path, len(content) - len(torn))
        return [each for each in records if not (isinstance(each, dict) and _CHOSEN in each)]


def _append(path: Path, record: Any) -> None:
    with path.open("ab") as file:
        file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        file.flush()
        os.fsync(file.fileno())


@dataclass
class StepOutcome:
    """One step, filled in as it goes, since the budget may end halfway.

    `feature` is the one to add or drop, if any, and the other fields describe the model after that.
    The move "widen" adds several at once, in `widened_by`. A `forced` step takes a vetoed
    candidate if none passes.
    """

    move: str
    forced: bool = False
    feature: int | None = None
    estimate: float | None = None
    value: float | None = None
    source: str | None = None
    cost_bits: float = 0.0
    vetoed: list[int] = field(default_factory=list)
    widened_by: list[int] = field(default_factory=list)

    @property
    def moved(self) -> list[int]:
        return self.widened_by if self.feature is None else [self.feature]


class Step(NamedTuple):
    """An outcome, and the features after it."""

    outcome: StepOutcome
    subset: Subset


class StepRule(ABC):
    def __init__(self, run: Run, trials: Trials, journal: Journal) -> None:
        self.run, self.trials, self.journal = run, trials, journal
        holdout, takes = run.holdout, run.metric.takes
        columns = len(holdout.classes) if takes in ("probabilities", "scores") else 1
        if columns == 2 and run.metric.positive == 1:
            columns = 1
        row_bytes = columns * (4 if takes in ("labels", "probabilities") else 8)
        self.capacity = max(
            1, min(limits.CANDIDATES, _STEP_BYTES // (holdout.search_rows * row_bytes))
        )
        """How many candidates fit in one request."""

    def doubts(self, outcome: StepOutcome, start: Subset) -> bool:
        """Whether the holdout refuses the starting model's estimate. Ask before anything else."""
        return False

    @abstractmethod
    def prepare(self, start: Subset) -> None:
        """Show the run what it needs before the first step. This is free."""

    @abstractmethod
    def value_start(self, outcome: StepOutcome, start: Subset) -> None:
        """Fill in the value of the starting model. It takes a run that has made a step."""

    @abstractmethod
    def decide(
        self, outcome: StepOutcome, current: Subset, options: Sequence[int], below: float | None
    ) -> None:
        """Choose one of `options` to move, unless the loss would not be `below` that given."""

    @abstractmethod
    def widen(self, outcome: StepOutcome, best: Step, wider: Subset, discount: float) -> None:
        """Fill in the value of `wider` if, with its loss times `discount`, it beats `best`."""

    def _estimates(self, subsets: Sequence[Subset], *, also_predict: bool = False) -> list[float]:
        return self.journal.free(lambda: self.trials.estimates(subsets, also_predict=also_predict))

    def _ranked(self, estimates: list[float]) -> list[int]:
        return sorted(range(len(estimates)), key=lambda i: self.run.metric.to_loss(estimates[i]))

    def _step(self, subsets: Sequence[Subset], estimates: list[float], move: str) -> Winner:
        size = len(subsets[0] - self.trials.features.kept)
        return self.journal.paid(
            self.run,
            lambda: self.run.step(
                self.trials.predictions(subsets), estimates, move=move, size=size
            ),
        )

    def _calibrate(self, models: str, subsets: Sequence[Subset], estimates: list[float]) -> None:
        self.journal.free(
            lambda: self.run.calibrate(models, self.trials.predictions(subsets), estimates)
        )


class ThresholdRule(StepRule):
    """For thresholdout, autoset and aat, where any candidate may win on its holdout value."""

    def prepare(self, start: Subset) -> None:
        if not self.run.takes.calibrations:
            return
        features = self.trials.features
        movable, everything = sorted(features.movable), features.everything
        ends = [("single_feature", features.kept), ("all_but_one", everything)]
        # The first step's own candidates come last, and so are fitted only once.
        (far, far_end), (near, _) = ends if start == everything else reversed(ends)
        sample = movable[:: (len(movable) - 1) // _CALIBRATION_MODELS + 1]
        for models, subsets in (
            ("all_features", [everything]),
            (far, [far_end ^ {feature} for feature in sample]),
            (near, [start ^ {feature} for feature in movable]),
        ):
            chosen, estimates = self._shortlist(subsets)
            self._calibrate(models, [subsets[i] for i in chosen], estimates)

    def value_start(self, outcome: StepOutcome, start: Subset) -> None:
        (estimate,) = self._estimates([start], also_predict=True)

        def ask() -> Winner:
            answer = self.run.query(self.trials.predictions([start])[0], estimate)
            return Winner(0, answer.value, answer.source, answer.cost_bits)

        winner = self.journal.paid(self.run, ask)
        outcome.estimate, outcome.value, outcome.source = estimate, winner.value, winner.source
        outcome.cost_bits = winner.cost_bits

    def decide(
        self, outcome: StepOutcome, current: Subset, options: Sequence[int], below: float | None
    ) -> None:
        subsets = [current ^ {feature} for feature in options]
        chosen, estimates = self._shortlist(subsets)
        winner = self._step([subsets[i] for i in chosen], estimates, outcome.move)
        assert winner.index is not None
        assert winner.value is not None
        outcome.cost_bits = winner.cost_bits
        if below is None or self.run.metric.to_loss(winner.value) < below:
            outcome.feature = options[chosen[winner.index]]
            outcome.estimate = estimates[winner.index]
            outcome.value, outcome.source = winner.value, winner.source

    def widen(self, outcome: StepOutcome, best: Step, wider: Subset, discount: float) -> None:
        (estimate,) = self._estimates([wider], also_predict=True)
        winner, to_loss = self._step([wider], [estimate], "add"), self.run.metric.to_loss
        assert winner.value is not None
        assert best.outcome.value is not None
        outcome.cost_bits = winner.cost_bits
        if to_loss(winner.value) * discount < to_loss(best.outcome.value):
            outcome.estimate, outcome.value, outcome.source = estimate, winner.value, winner.source

    def _shortlist(self, subsets: Sequence[Subset]) -> tuple[list[int], list[float]]:
        """As many as fit in one request, best estimate first, and their estimates."""
        estimates = self._estimates(subsets, also_predict=len(subsets) <= self.capacity)
        chosen = self._ranked(estimates)[: self.capacity]
        return chosen, [estimates[i] for i in chosen]


class VetoRule(StepRule):
    """The best estimate usually passes, so candidates are sent in batches of 1, 2, 4 and so on.

    The others are then never fitted on all the training rows, and never predict the holdout.
    """

    _estimate: float
    _run_knows_current = False

    def doubts(self, outcome: StepOutcome, start: Subset) -> bool:
        winner = self._step([start], self._estimates([start]), "add")
        outcome.cost_bits += winner.cost_bits
        return winner.index is None

    def prepare(self, start: Subset) -> None:
        (self._estimate,) = self._estimates([start])
        self._starting_estimate, self._run_knows_current = self._estimate, False

    def value_start(self, outcome: StepOutcome, start: Subset) -> None:
        outcome.estimate = outcome.value = self._starting_estimate
        outcome.source = "estimate"

    def decide(
        self, outcome: StepOutcome, current: Subset, options: Sequence[int], below: float | None
    ) -> None:
        subsets = [current ^ {feature} for feature in options]
        estimates = self._estimates(subsets)
        losses = list(map(self.run.metric.to_loss, estimates))
        ranked = [i for i in self._ranked(estimates) if below is None or losses[i] < below]
        gaining = [i for i in ranked if losses[i] < self.run.metric.to_loss(self._estimate)]
        if gaining and not self._run_knows_current:
            self._calibrate("starting_model", [current], [self._estimate])
            self._run_knows_current = True
        elif not current and not gaining:
            gaining = ranked  # a run with no model to beat holds each to its own estimate
        winner = self._first_to_pass(outcome, options, subsets, estimates, gaining)
        self._run_knows_current |= winner is not None
        # The others claim no gain, so there is nothing to check; the search may be on a plateau.
        fallbacks = ranked if outcome.forced else ranked[len(gaining) :]
        if winner is None and fallbacks:
            winner, self._run_knows_current = fallbacks[0], False
        if winner is not None:
            outcome.feature, outcome.source = options[winner], "estimate"
            self._estimate = outcome.estimate = outcome.value = estimates[winner]

    def widen(self, outcome: StepOutcome, best: Step, wider: Subset, discount: float) -> None:
        """The discount is part of the claim, so the holdout refuses it if there was no luck."""
        metric, (estimate,) = self.run.metric, self._estimates([wider])
        assert best.outcome.estimate is not None
        claimed = metric.to_loss(estimate) * discount
        if claimed >= metric.to_loss(best.outcome.estimate):
            return
        self._calibrate("starting_model", [best.subset], [best.outcome.estimate])
        winner = self._step([wider], [metric.from_loss(claimed)], "add")
        outcome.cost_bits = winner.cost_bits
        if winner.index is not None:
            outcome.estimate, outcome.value, outcome.source = estimate, estimate, "estimate"

    def _first_to_pass(
        self,
        outcome: StepOutcome,
        options: Sequence[int],
        subsets: Sequence[Subset],
        estimates: list[float],
        waiting: list[int],
    ) -> int | None:
        at_once = 1
        while waiting:
            batch, waiting = waiting[:at_once], waiting[at_once:]
            winner = self._step(
                [subsets[i] for i in batch], [estimates[i] for i in batch], outcome.move
            )
            outcome.cost_bits += winner.cost_bits
            outcome.vetoed += [options[batch[i]] for i in winner.vetoed]
            if winner.index is not None:
                return batch[winner.index]
            at_once = min(2 * at_once, self.capacity)
        return None
