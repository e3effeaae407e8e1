"""One way to put the same two questions to every mechanism, and to an unguarded holdout.

Labels are fair coins, written -1 and +1. A guess is a row of numbers in [-1, 1], where 0 is no
opinion. No guess has any true skill, so its expected loss is known, and any better score is luck.
A desk's `rows` are the search rows.
"""

import math
import uuid

import numpy as np

from holdoutguard import BudgetExhausted
from holdoutguard_core.metrics.metric import METRICS, Metric
from holdoutguard_core.metrics.scales import scale_for

FAINT = 0.02
"""A guess this weak moves the loss in proportion to its luck, and many can be added up."""


def to_predictions(metric, guesses):
    takes = METRICS[metric].takes
    if takes == "labels":
        return guesses > 0
    return guesses if takes == "values" else (1 + guesses) / 2


def mean_loss(metric, guesses, labels):
    agreement = guesses * labels
    if metric == "error":
        return ((guesses > 0) != (labels > 0)).mean(axis=-1)
    if metric == "log_loss":
        return -np.log(np.maximum((1 + agreement) / 2, math.exp(-10))).mean(axis=-1)
    errors = 1 - agreement
    return (errors if metric == "mae" else errors**2 / (4 if metric == "brier" else 1)).mean(
        axis=-1
    )


class Desk:
    """It closes at the first refusal, or after `patience` candidates."""

    mechanism = None

    def __init__(self, rows, metric, patience):
        self.rows, self.metric, self.patience = rows, metric, patience
        self.queries, self.refused = 0, False
        self.copies, self.changed_replays = 1, 0

    @property
    def open(self):
        return not self.refused and self.queries < self.patience

    def expected(self, guesses):
        return (mean_loss(self.metric, guesses, -1) + mean_loss(self.metric, guesses, 1)) / 2

    def losses(self, guesses, lean=None):
        """What is said of each guess, as far as the budget goes; NaN where nothing is.

        Estimates are honest, or with `lean`, so low that they are corrected just when the loss is
        more than `lean` above what is expected.
        """
        said = []
        try:
            self._losses(guesses, lean, said)
        except BudgetExhausted as refusal:
            said += map(self._heard, refusal.answers)
            self.refused = True
        self.queries += len(said)
        return np.array(said)

    def first_lucky(self, guesses):
        """How many guesses were found wanting, and whether the next was found lucky."""
        try:
            index = self._first_lucky(guesses)
        except BudgetExhausted:
            self.refused = True
            return 0, False
        self.queries += len(guesses) if index is None else index + 1
        return (len(guesses), False) if index is None else (index, True)

    def restart(self, *, new_token=False, **settings):
        """Go on in a new run."""

    def _heard(self, answer):
        return answer.value


class Unguarded(Desk):
    """The usual way: every exact score, with no budget."""

    def __init__(self, labels, metric, patience):
        super().__init__(len(labels), metric, patience)
        self._labels = labels

    def _losses(self, guesses, lean, said):
        said.extend(mean_loss(self.metric, guesses, self._labels))

    def _first_lucky(self, guesses):
        lucky = np.flatnonzero(guesses @ self._labels > 0)
        return lucky[0] if len(lucky) else None


class Guarded(Desk):
    """`connect` gives the holdout under a new analyst's token. Each request goes `copies` times."""

    takes = ()
    """The settings, besides an allowance, that the mechanism lets an analyst choose."""

    def __init__(self, connect, metric, patience):
        self._connect, self._holdout = connect, connect()
        super().__init__(self._holdout.search_rows, metric, patience)
        self._scale = scale_for(Metric.parse(metric), self._holdout.description.summary)
        self._blank = np.zeros(self.rows)
        self.restart()

    def restart(self, *, new_token=False, **settings):
        if new_token:
            self._holdout = self._connect()
        allowed = {name: settings.get(name) for name in (*self.takes, "allowance_bits")}
        self._run = self._holdout.start_run(self.mechanism, self.metric, **allowed)
        self.refused = False

    def _threshold(self, loss):
        return self._scale.default_threshold(loss)

    def _claims(self, guesses, lean):
        expected = self.expected(guesses)
        if lean is None:
            return expected
        edge = expected + lean
        return np.maximum(edge - self._threshold(edge), 0)

    def _send(self, method, guesses, claims):
        predictions, key = to_predictions(self.metric, guesses), uuid.uuid4().hex
        replies = []
        for _ in range(self.copies):
            try:
                replies.append(getattr(self._run, method)(predictions, claims, idempotency_key=key))
            except BudgetExhausted as error:
                refusal = error
                replies.append(refusal.answers)
            else:
                refusal = None
        self.changed_replays += sum(reply != replies[0] for reply in replies)
        if refusal:
            raise refusal
        return replies[0]

    def _standard_error(self, guess, other=None):
        """Of the loss of `guess`, or of its gain over `other`."""

        def luck(each):
            minus, plus = (mean_loss(self.metric, each[:, None], label) for label in (-1, 1))
            return (plus - minus) / 2

        by_row = luck(guess) - (0 if other is None else luck(other))
        return math.sqrt(np.mean(by_row**2) / self.rows)


class ThresholdOut(Guarded):
    mechanism = "thresholdout"
    takes = ("max_reveals", "noise")

    def _losses(self, guesses, lean, said):
        said += map(self._heard, self._send("query_many", guesses, self._claims(guesses, lean)))

    def _first_lucky(self, guesses):
        """The estimates tie, a threshold too low. The unlucky are corrected, and lose unseen."""
        expected = self.expected(guesses).mean()
        winner = self._send("step", guesses, [self._tie(expected)] * len(guesses))
        return winner.index if winner.source == "estimate" else None

    def _tie(self, expected):
        share = self._scale.threshold
        return expected / (1 + share) if self._scale.relative else expected - share


class AutoSet(ThresholdOut):
    """The hidden threshold is fitted on the first models, so an analyst can choose it.

    It shows a blank guess, with an estimate that is off by the threshold that it wants. An honest
    analyst shows its real guesses instead.
    """

    mechanism = "autoset"
    takes = ("max_reveals",)

    def restart(self, **settings):
        super().restart(**settings)
        self._gap = None

    def _losses(self, guesses, lean, said):
        self._prepare(guesses, honest=lean is None)
        super()._losses(guesses, lean, said)

    def _first_lucky(self, guesses):
        self._prepare(guesses, honest=False)
        return super()._first_lucky(guesses)

    def _prepare(self, guesses, *, honest):
        if self._gap is not None:
            return
        floor = 0.1 * self._scale.default_threshold(self.expected(self._blank))
        self._gap = max(2 * self._standard_error(guesses[0]), floor)
        shown = guesses if honest else self._blank[None]
        claims = self.expected(shown) - (0 if honest else self._gap)
        self._fit_threshold(to_predictions(self.metric, shown), claims)

    def _fit_threshold(self, predictions, claims):
        self._run.step(predictions, claims)

    def _threshold(self, loss):
        return self._gap

    def _tie(self, expected):
        return expected - self._gap


class Aat(AutoSet):
    mechanism = "aat"
    takes = ("max_reveals", "features")

    def restart(self, **settings):
        super().restart(features=self.patience + 1, **settings)

    def _fit_threshold(self, predictions, claims):
        wanted = "single_feature"
        while wanted:
            wanted = self._run.calibrate(wanted, predictions, claims)


class NoEstimate(Guarded):
    mechanism = "thresholdout"
    takes = ("max_reveals",)

    def restart(self, **settings):
        super().restart(**settings)
        self._best = None

    def _losses(self, guesses, lean, said):
        said += map(self._heard, self._send("query_many", guesses, None))

    def _first_lucky(self, guesses):
        """Each guess is added faintly to the best so far, which it beats if it is lucky."""
        if self._best is None:
            self._best = self._blank
            self._run.query(to_predictions(self.metric, self._best))
        for index, guess in enumerate(guesses):
            candidate = np.clip(self._best + FAINT * guess, -1, 1)
            if self._run.query(to_predictions(self.metric, candidate)).improved:
                self._best = candidate
                return index
        return None


class Ladder(NoEstimate):
    mechanism = "ladder"

    def _heard(self, answer):
        return answer.value if answer.improved else math.nan


class Veto(Guarded):
    """A claim of 3 standard errors passes just when the candidate is lucky at all."""

    mechanism = "veto"

    def _losses(self, guesses, lean, said):
        expected = self.expected(guesses)
        # Honest estimates claim no gain over a blank guess, so nothing would contend.
        claims = expected if lean is None else self._passing_claims(guesses)
        while len(said) < len(guesses):
            start = len(said)
            index = self._challenge(guesses[start:], claims[start:])
            said += list(expected[start:][:index])
            if index is not None:
                said.append(claims[start + index])

    def _first_lucky(self, guesses):
        return self._challenge(FAINT * guesses, self._passing_claims(FAINT * guesses))

    def _passing_claims(self, guesses):
        """They tie, since the guesses of one batch are alike."""
        error = self._standard_error(guesses[0], self._blank)
        return np.full(len(guesses), max(self.expected(guesses[0]) - 3 * error, 0))

    def _challenge(self, guesses, claims):
        blank = to_predictions(self.metric, self._blank[None])
        self._run.calibrate("starting_model", blank, [self.expected(self._blank)])
        return self._send("step", guesses, claims).index


DESKS = {desk.mechanism: desk for desk in (ThresholdOut, AutoSet, Aat, Veto, Ladder)}
DESKS["no estimate"] = NoEstimate
