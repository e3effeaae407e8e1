"""How often the approximate limits miss the truth, down to a risk of one in a million.

Samples are drawn from populations that are tilted towards a miss, and weighted back. Each cell is
the miss rate as a multiple of the risk that was asked for, so 1 or less is right.

    python -m benchmarks.miss_rates [--samples N] [WORD ...]
"""

import argparse
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special, stats
from tabulate import tabulate

from holdoutguard_core.labels import Labels
from holdoutguard_core.metrics.measuring import LOWER, UPPER, Measurement
from holdoutguard_core.metrics.metric import metric_for

RISKS = (1e-2, 1e-4, 1e-6)
_ROWS = 60_000
_SURPRISES = (0, 1.5, 4, 7, 10, 13)  # of a tilted population's typical sample, in nats


@dataclass(frozen=True)
class Population:
    """Units with their `chances` of being drawn. Groups are runs of rows, of these `sizes`."""

    labels: np.ndarray
    models: list
    chances: np.ndarray | None = None
    weights: np.ndarray | None = None
    sizes: np.ndarray | None = None

    def bound(self, text, units=None):
        """On the `units` that were drawn, or on the whole population."""
        is_whole = units is None
        units = (
            np.arange(len(self.labels if self.sizes is None else self.sizes)) if is_whole else units
        )
        rows, groups = units, None
        if self.sizes is not None:
            sizes = self.sizes[units]
            groups = np.repeat(np.arange(len(units)), sizes)
            rows = np.arange(len(groups)) + (self.sizes.cumsum()[units] - sizes.cumsum())[groups]
        weights = None if self.weights is None else self.weights[rows]
        if is_whole:
            chances = np.ones(len(rows)) if self.chances is None else self.chances
            weights = chances if weights is None else chances * weights
        labels = Labels(
            self.labels[rows], None if weights is None else weights / weights.mean(), groups
        )
        classes = 0 if self.labels.dtype.kind == "f" else int(self.labels.max()) + 1
        metric = metric_for(text, "classification" if classes else "regression", classes)
        return Measurement(metric, labels, classes, [each[rows] for each in self.models]).bound()


def _tilted(chances, pulls, units, surprise):
    """Chances that favour low `pulls`, so far that a typical sample is that much of a surprise."""

    def tilt(log_strength):
        push = -math.exp(log_strength) * pulls
        tilted = chances * np.where(push > 0, 1 + push, np.exp(np.clip(push, -30, 0)))
        return tilted / tilted.sum()

    def excess(log_strength):
        return units * special.rel_entr(tilt(log_strength), chances).sum() - surprise

    if not surprise or excess(10) < 0:
        return tilt(10) if surprise else chances
    return tilt(optimize.brentq(excess, -40, 10, xtol=0.05))


def miss_rates(population, metric, units, side, samples, rng):
    """For each risk, the chance that the limit on that side misses, and its standard error."""
    whole = population.bound(metric)
    even = np.ones(len(whole.pulls))
    chances = even if population.chances is None else population.chances
    pulls, chances = side * whole.pulls / chances, chances / chances.sum()
    pulls /= math.sqrt(chances @ pulls**2)
    proposals = np.array([_tilted(chances, pulls, units, each) for each in _SURPRISES])
    log_ratios, cumulative = np.log(proposals / chances).T.copy(), proposals.cumsum(axis=1)
    found, zs = np.zeros((samples, len(RISKS))), stats.norm.isf(RISKS)
    for sample in range(samples):
        drawn = cumulative[sample % len(proposals), :-1].searchsorted(np.sort(rng.random(units)))
        bound = population.bound(metric, rng.permutation(drawn))
        for column, z in enumerate(zs):
            if side * (bound.limit(side, z) - whole.value) >= 0:
                break
            ratios = log_ratios[drawn].sum(axis=0)
            found[sample, column] = len(proposals) * math.exp(-np.logaddexp.reduce(ratios))
    return found.mean(axis=0), found.std(axis=0) / math.sqrt(samples)


def targets(rng, sigma, *skills):
    """Lognormal noise around a lognormal signal. Far tails have many rows, of small chance."""
    signal, noise = 1.6 * rng.normal(size=(2, _ROWS))
    chances = np.exp((signal**2 + noise**2) * (1 / 1.6**2 - 1) / 2)
    labels = np.exp(0.5 * signal + sigma * noise - sigma**2 / 2)
    return Population(labels, [np.exp(0.5 * skill * signal) for skill in skills], chances)


def scored(rng, share, separation, *noises):
    """Calibrated probabilities for two classes, and those of models that add noise."""
    labels = rng.random(_ROWS) < share
    odds = separation * (rng.normal(size=_ROWS) + separation * (labels - 0.5)) + special.logit(
        share
    )
    return Population(
        labels, [special.expit(odds + each * rng.normal(size=_ROWS)) for each in noises]
    )


def decided(population, threshold=0.5):
    return replace(population, models=[each > threshold for each in population.models])


def many_classes(rng, classes, decay):
    """Class k has a share in proportion to k to the power of -`decay`."""
    shares = np.arange(1.0, classes + 1) ** -decay
    labels = rng.choice(classes, _ROWS, p=shares / shares.sum())
    signal = rng.normal(size=(_ROWS, classes)) + 2.5 * np.eye(classes)[labels]
    return Population(labels, [special.softmax(2.5 * signal + np.log(shares), axis=1)])


def likeliest(population):
    return replace(population, models=[each.argmax(axis=1) for each in population.models])


def with_disasters(population, rng, share):
    """The first model is turned upside down on a few rows."""
    first, *others = population.models
    return replace(
        population,
        models=[np.where(rng.random(_ROWS) < share, 1.0 * ~population.labels, first), *others],
    )


def wild_baseline(population):
    """The baseline's errors are half the model's, except on one row in 3,000."""
    errors = population.models[0] - population.labels
    wild = 100 * (np.arange(_ROWS) % 3000 == 0)
    return replace(population, models=[population.models[0], population.labels + errors / 2 + wild])


def grouped(rng, sigma, error_rates):
    """Groups of about ten rows, with lognormal sizes. Each has one of the `error_rates`."""
    sizes = np.ceil(10 * rng.lognormal(-(sigma**2) / 2, sigma, _ROWS // 10)).astype(int)
    wrong = rng.random(sizes.sum()) < np.repeat(rng.choice(error_rates, len(sizes)), sizes)
    labels = rng.random(len(wrong)) < 0.5
    return Population(labels, [labels ^ wrong], sizes=sizes)


def in_blocks(population, rng):
    """Blocks of 20 rows, within which the model does about equally well."""
    loss = np.abs(population.labels - population.models[0])
    order = np.argsort(stats.rankdata(loss) / _ROWS + rng.normal(size=_ROWS))
    models = [each[order] for each in population.models]
    return Population(population.labels[order], models, sizes=np.full(_ROWS // 20, 20))


def cases(rng):
    """Each is a description, a metric, how many units a sample has, and a population."""
    mild, wild, wildest = (targets(rng, sigma, 1) for sigma in (0.3, 1, 2))
    signal = rng.normal(size=_ROWS)
    normal = Population(signal + rng.normal(size=_ROWS), [signal])
    usual, close, rare = (
        scored(rng, 0.25, 1.5, 0),
        scored(rng, 0.25, 1.5, 0.3, 0.4),
        scored(rng, 0.02, 2, 0),
    )
    forest = replace(usual, models=[usual.models[0].round(1)])
    uneven = many_classes(rng, 20, 1.5)
    for metric in ("rmse", "r2"):
        yield "normal errors", metric, 100, normal
    for metric in ("mae", "rmse", "r2", "bias", "pinball:quantile=0.9"):
        yield "lognormal, sigma 1", metric, 1000, wild
    for metric in ("mae", "rmse", "r2"):
        yield "lognormal, sigma 2", metric, 3000, wildest
    yield "lognormal, sigma 0.3", "rmse", 200, mild
    yield "lognormal, sigma 0.3", "r2", 200, mild
    for metric in ("rmse", "r2"):
        yield "gain over a constant, sigma 0.3", metric, 300, targets(rng, 0.3, 1, 0)
    yield "gain over a constant, sigma 1", "rmse", 300, targets(rng, 1, 1, 0)
    yield "gain over a model with rare disasters", "rmse", 300, wild_baseline(normal)
    yield "gain over a like model, sigma 1", "mse", 1000, targets(rng, 1, 1, 0.8)
    yield "calibrated", "log_loss", 200, usual
    yield "nearly separable", "log_loss", 300, scored(rng, 0.4, 5, 0)
    yield "probabilities in tenths", "log_loss", 300, forest
    yield "gain, nearly separable", "log_loss", 300, scored(rng, 0.4, 5, 0, 1)
    yield "a quarter positive", "roc_auc", 100, usual
    yield "2% positive", "roc_auc", 1000, rare
    yield "nearly separable", "roc_auc", 300, scored(rng, 0.4, 4, 0)
    yield "gain over a like model", "roc_auc", 1000, close
    yield "gain, with rare disasters", "roc_auc", 1000, with_disasters(close, rng, 0.004)
    yield "five uneven classes", "roc_auc", 200, many_classes(rng, 5, 1)
    yield "a quarter positive", "average_precision", 200, usual
    yield "2% positive", "average_precision", 2000, rare
    yield "gain over a like model", "average_precision", 500, close
    for metric in ("balanced_accuracy", "mcc"):
        yield "2% positive", metric, 500, decided(rare)
    for metric in ("balanced_accuracy", "f1_macro", "mcc"):
        yield "20 uneven classes", metric, 500, likeliest(uneven)
    for metric in ("f1", "precision", "mcc"):
        yield "gain over a like model", metric, 200, decided(close)
    for metric in ("precision:top=0.05", "recall:top=0.05"):
        yield "a quarter positive", metric, 1000, usual
    yield "30 like groups", "error", 30, grouped(rng, 0, [0.1, 0.2, 0.3])
    yield "rare groups all wrong", "error", 100, grouped(rng, 0, [0.02] * 30 + [1])
    yield "most groups all right", "error", 100, grouped(rng, 0, [0] * 10 + [0.5])
    yield "lognormal group sizes", "error", 100, grouped(rng, 1, [0.05, 0.1, 0.5])
    yield "lognormal sizes, rare groups all wrong", "error", 300, grouped(rng, 1, [0.02] * 30 + [1])
    yield "30 blocks", "roc_auc", 30, in_blocks(usual, rng)
    yield "30 blocks", "rmse", 30, in_blocks(normal, rng)
    yield "30 blocks", "log_loss", 30, in_blocks(usual, rng)
    yield (
        "lognormal weights",
        "error",
        300,
        replace(decided(usual), weights=rng.lognormal(0, 1, _ROWS)),
    )
    balanced = np.where(rare.labels, 49.0, 1.0)
    yield (
        "weights that balance classes",
        "error",
        1000,
        replace(decided(rare, 0.002), weights=balanced),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="Run only the cases that mention one of these.")
    parser.add_argument("--samples", type=int, default=1800, help="For each case and side.")
    options, table = parser.parse_args(), []
    for name, metric, units, population in cases(np.random.default_rng(0)):
        if options.words and not any(word in f"{name} {metric}" for word in options.words):
            continue
        row, rng = [metric, name, units], np.random.default_rng(1)
        for side in (UPPER, LOWER):
            rates, errors = miss_rates(population, metric, units, side, options.samples, rng)
            for rate, error in zip(rates / RISKS, errors / RISKS, strict=True):
                row.append(f"{rate:,.1f} ± {error:,.1f}" if rate > 1 else f"{rate:.2f}")
        table.append(row)
    headers = [f"{end} {risk:.0e}" for end in ("flatters", "belittles") for risk in RISKS]
    print(
        tabulate(
            table, ["metric", "population", "units", *headers], "github", disable_numparse=True
        )
    )


if __name__ == "__main__":
    main()
