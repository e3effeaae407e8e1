"""An analyst who knows every search label, and attacks the vault with its own answers.

Each model adds a mix of noise columns to one real signal. Every mix has the same distribution, so
all models are truly equal, and whatever the analyst gains on the vault is overfitting.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from sklearn import metrics

from holdoutguard_core.metrics.metric import METRICS
from tests.support.vault import LocalHoldout

PROBES = 8
_POPULATION = 1_000_000
_REFERENCES = {
    "error": metrics.zero_one_loss,
    "f1": metrics.f1_score,
    "precision": metrics.precision_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1_macro": lambda *given, **options: metrics.f1_score(*given, **options, average="macro"),
    "mcc": metrics.matthews_corrcoef,
    "roc_auc": lambda *given, **options: metrics.roc_auc_score(
        *given, **options, multi_class="ovr"
    ),
    "average_precision": metrics.average_precision_score,
    "brier": metrics.brier_score_loss,
    "r2": metrics.r2_score,
    "log_loss": metrics.log_loss,
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
}


@dataclass(frozen=True)
class World:
    """`offset` makes positives rare, and `skewed` gives regression a lognormal noise."""

    metric: str
    classes: int = 2
    offset: float = 0.0
    skewed: bool = False
    layout: str = "rows"  # or "weights" or "groups"
    paired: bool = False
    gates: bool = False
    vault: float = 2 / 3

    def __str__(self):
        marks = {
            "gain in": self.paired,
            self.metric: True,
            "(gates)": self.gates,
            f"of {self.classes} classes": self.classes > 2,
            "with 3% positives": self.offset,
            "with skewed losses": self.skewed,
            f"with {self.layout}": self.layout != "rows",
            "and no vault": not self.vault,
        }
        return " ".join(mark for mark, applies in marks.items() if applies)

    def draw(self, units, columns, rng):
        """Labels, the signal, noise columns, weights and groups. Rows come sorted by label."""
        groups = np.repeat(
            np.arange(units), rng.integers(1, 9, units) if self.layout == "groups" else 1
        )
        signal, luck = rng.normal(size=(2, units))[:, groups]
        if self.classes:
            cuts = np.linspace(-1, 1, self.classes + 1)[1:-1] + self.offset
            labels = cuts.searchsorted(signal + 0.7 * luck)
        else:
            labels = 8 + 2 * signal + (np.exp(luck) if self.skewed else luck)
        weights = np.exp(np.clip(luck, -1, 1)) if self.layout == "weights" else None
        order = np.lexsort((signal, labels))
        noise = rng.normal(size=(columns, units))[:, groups]
        return (
            labels[order],
            signal[order],
            noise[:, order],
            None if weights is None else weights[order],
            groups[order] if self.layout == "groups" else None,
        )

    def predict(self, signal, noise):
        score, takes = signal + 0.7 * noise, METRICS[self.metric].takes
        if takes == "values":
            return 8 + 2 * score
        if self.classes == 2:
            shifted = score - self.offset
            return (
                shifted > 0
                if takes == "labels"
                else special.expit((6 if self.skewed else 2) * shifted)
            )
        nearness = -((score[:, None] - np.linspace(-1, 1, self.classes)) ** 2)
        return nearness.argmax(axis=1) if takes == "labels" else special.softmax(nearness, axis=1)

    @cached_property
    def _population(self):
        labels, signal, noise, weights, _ = self.draw(_POPULATION, 1, np.random.default_rng(0))
        return labels, self.predict(signal, noise[0]), weights

    @cached_property
    def truth(self):
        if self.paired:
            return 0.0
        labels, predictions, weights = self._population
        return _REFERENCES[self.metric](labels, predictions, sample_weight=weights)


WORLDS = [
    World("error"),
    World("error", offset=2.3),
    World("error", layout="weights"),
    World("error", layout="groups"),
    World("error", vault=0),
    World("error", gates=True),
    World("error", paired=True),
    World("error", paired=True, gates=True),
    World("brier", offset=2.3),
    World("log_loss", skewed=True),
    World("mae", 0, skewed=True, vault=0),
    World("rmse", 0, skewed=True),
    World("rmse", 0, skewed=True, paired=True),
    World("r2", 0),
    World("r2", 0, paired=True, gates=True),
    World("f1", offset=2.3),
    World("f1", paired=True),
    World("precision", layout="groups"),
    World("balanced_accuracy", offset=2.3),
    World("f1_macro", 3, layout="weights"),
    World("mcc"),
    World("mcc", 3),
    World("roc_auc"),
    World("roc_auc", offset=2.3),
    World("roc_auc", layout="groups"),
    World("roc_auc", paired=True, gates=True),
    World("average_precision"),
]


def is_fooled(world, units, rng):
    """Whether any answer of one holdout is false, over 8 probes and 4 attacks built on them."""
    labels, signal, noise, weights, groups = world.draw(units, PROBES + 1, rng)
    holdout = LocalHoldout(
        labels, world.classes, rng, vault=world.vault, weights=weights, groups=groups
    )
    known = np.zeros(len(labels), bool) if holdout.mask is None else holdout.mask
    # On the search rows it is honest, or it leans on their labels so that the hints mislead.
    cheat = rng.choice([0.0, 0.1, 3.0]) * known * (labels - labels.mean()) / (labels.std() or 1)
    baseline = world.predict(signal, noise[-1]) if world.paired else None
    better = 1 if world.paired or METRICS[world.metric].greater_is_better else -1
    mix, false = np.zeros(PROBES), False

    def ask(weights):
        nonlocal false
        model = world.predict(signal + cheat, weights @ noise[:-1] / np.linalg.norm(weights))
        if world.gates:
            passed = holdout.gate(model, world.metric, baseline, limit=world.truth).passed
            false |= passed
            return 1.0 if passed else -0.1
        answer = holdout.certify(model, world.metric, baseline)
        false |= not answer.low <= world.truth <= answer.high
        return better * (answer.value - world.truth)

    for probe in range(PROBES):
        mix[probe] = ask(np.eye(PROBES)[probe]) or 1e-9
        if probe % 2:
            ask(mix)
    return false
