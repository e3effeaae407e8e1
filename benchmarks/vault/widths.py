"""Certificates through the real service, each beside the locked split's on the same rows."""

import secrets
from collections import defaultdict
from functools import cache

import numpy as np
from tabulate import tabulate

from benchmarks.vault import locked
from benchmarks.vault.populations import MODELS
from tests.support.overlaps import forget_sealed_rows

SIZES = {1000: 1, 10_000: 1, 100_000: 0.2}  # and their shares of the trials
USES = (1, 3, 10, 30, 100)
REUSED = {
    "adult": {"error": 100, "log_loss": 30, "roc_auc": 30},
    "digits": {"error": 100, "log_loss": 30},
    "adult, age": {"rmse": 30},
    "diabetes": {"rmse": 30},
}
OVERFITTING = {
    "honest": lambda night: 0.0,
    "search rows memorised": lambda night: 1.0,
    "overfitted from the 20th on": lambda night: max(night - 19, 0) * 0.004,
}


def seal(service, labels, **options):
    """Draws from one population would otherwise inherit each other's spending."""
    forget_sealed_rows(service)
    name, checks = f"b-{secrets.token_hex(6)}", ["order", "duplicate"]
    return service.client().seal(name, labels, override=checks, budget_bits=10_000, **options)


def trial(service, population, metric, rows, uses, overfitting, rng):
    """Our widths and values, the locked split's mean width by k, and a locked half's error."""
    drawn = rng.choice(len(population.labels), rows, p=population.chances)
    labels = population.labels[drawn]
    task = "regression" if labels.dtype.kind == "f" else "classification"
    holdout = seal(service, labels, task=task)
    memorised = np.where(holdout.search_mask(), rng.random(rows), np.inf)
    # A lone certificate is of the last model, which is the best.
    models = [population.predictions(each, metric)[drawn] for each in _nights(uses)]
    ours = []
    for night, predictions in enumerate(models):
        share = overfitting(night)
        sent = np.where(memorised < share, labels, predictions) if share else predictions
        certificate = holdout.certify(sent, metric)
        ours.append((certificate.high - certificate.low, certificate.value))
    holdout.retire()
    half, theirs = np.arange(rows // 2), {}
    for k in (each for each in USES if each <= uses):
        sets = zip(np.array_split(half, k), models, strict=False)
        theirs[k] = np.nanmean(
            [locked.width(metric, labels[at], p[at], 0.05 / k, rng) for at, p in sets]
        )
    reused = (
        locked.standard_error(metric, labels[half], models[-1][half], rng) if uses > 1 else None
    )
    error = theirs[1] / 3.92 if reused is None else reused
    return np.array(ours), theirs, error


def _nights(uses):
    return range(uses) if uses > 1 else [MODELS - 1]


def measure(service, population, metric, rows, uses, trials, rng, overfitting="honest"):
    """Our mean width and the locked split's for each k, and the ratio of the values' errors."""

    @cache
    def truth(night):
        return locked.score(
            metric, population.labels, population.predictions(night, metric), population.chances
        )

    ours, theirs, errors, halves = [], defaultdict(list), [], []
    for _ in range(max(2, round(trials * SIZES[rows]))):
        certified, widths, error = trial(
            service, population, metric, rows, uses, OVERFITTING[overfitting], rng
        )
        ours.append(certified[:, 0])
        errors.append(certified[:, 1] - list(map(truth, _nights(uses))))
        halves.append(error)
        for k, width in widths.items():
            theirs[k].append(width)
    widths = {k: (np.mean(np.array(ours)[:, :k]), np.nanmean(each)) for k, each in theirs.items()}
    return widths, np.sqrt(np.mean(np.square(errors)) / np.nanmean(np.square(halves)))


def first(service, populations, trials, rng):
    table = []
    for population in populations:
        for metric in population.metrics:
            found = {
                rows: measure(service, population, metric, rows, 1, trials, rng) for rows in SIZES
            }
            ratios = [np.divide(*widths[1]) for widths, _ in found.values()]
            table.append(
                [population.name, metric, *ratios, found[10_000][0][1][0] / 2, found[10_000][1]]
            )
    headers = ["data", "metric", *(f"{rows:,} rows" for rows in SIZES), "our ±", "value's error"]
    print(tabulate(table, headers, "github", floatfmt=(*[".2f"] * 5, ".2g", ".2f")), flush=True)


def reuse(service, populations, trials, rng, plot):
    by_name = {population.name: population for population in populations}
    cases = [("adult", "error", rows, "honest") for rows in SIZES]
    cases += [("adult", "error", 10_000, each) for each in list(OVERFITTING)[1:]]
    cases += [(name, metric, 10_000, "honest") for name, of in REUSED.items() for metric in of][1:]
    found = {
        (name, metric, rows, how): measure(
            service, by_name[name], metric, rows, REUSED[name][metric], trials, rng, how
        )
        for name, metric, rows, how in cases
    }
    table = [
        [
            name,
            metric,
            f"{rows:,}",
            how,
            *(np.divide(*widths[k]) if k in widths else None for k in USES),
            error,
        ]
        for (name, metric, rows, how), (widths, error) in found.items()
    ]
    headers = ["data", "metric", "rows", "search", *(f"k = {k}" for k in USES), "value's error"]
    print(tabulate(table, headers, "github", floatfmt=".2f"), flush=True)
    if plot:
        draw(
            {
                case[:2]: widths
                for case, (widths, _) in found.items()
                if case[2:] == (10_000, "honest")
            },
            plot,
        )


def draw(found, path):
    from matplotlib import pyplot

    shown = [
        ("adult", "error"),
        ("adult", "log_loss"),
        ("adult", "roc_auc"),
        ("adult, age", "rmse"),
    ]
    figure, axes = pyplot.subplots(1, len(shown), figsize=(11, 3), layout="constrained")
    for ax, (name, metric) in zip(axes, shown, strict=True):
        uses, (ours, theirs) = (
            list(found[name, metric]),
            np.transpose(list(found[name, metric].values())),
        )
        ax.plot(uses, theirs / 2, "o-", color="#8a8f98", label="locked split")
        ax.plot(uses, ours / 2, "o-", color="#1f6f8b", label="holdoutguard")
        ax.set(xscale="log", ylim=0, title=f"{metric} ({name})", xlabel="certificates, k")
        ax.set_xticks(uses, map(str, uses))
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("mean half-width of the first k")
    axes[0].legend(frameon=False)
    figure.savefig(path, dpi=110)
