"""Gates and groups through the real service, and validity in process, all on simulated rows."""

import itertools

import numpy as np
from scipy import special, stats
from tabulate import tabulate

from benchmarks.vault.widths import seal
from tests.support.vault import LocalHoldout
from tests.support.vault_analyst import WORLDS, is_fooled

ROWS, NIGHTS, DISAGREEMENT = 10_000, 30, 0.08


def _pair(labels, gain, rng):
    """A challenger and a champion that are both wrong on a tenth of the rows, and differ on 8%."""
    luck, worse = rng.random(len(labels)), (DISAGREEMENT - gain) / 2
    challenger = luck < 0.1 + worse
    champion = (luck < 0.1) | (luck > 1 - worse - gain)
    return labels ^ challenger, labels ^ champion


def _locked_power(gain):
    """Of an exact one-sided sign test on each night's share of the locked half."""
    differing = np.arange(ROWS // 2 // NIGHTS + 1)
    needed = stats.binom.isf(0.05 / NIGHTS, differing, 0.5)
    passes = stats.binom.sf(needed, differing, (1 + gain / DISAGREEMENT) / 2)
    return stats.binom.pmf(differing, differing[-1], DISAGREEMENT) @ passes


def gates(service, trials, rng):
    table = []
    for share, certifies in ((1, False), (1 / 3, False), (0, False), (1 / 3, True)):
        real, passed = rng.random((trials, NIGHTS)) < share, np.zeros((trials, NIGHTS), bool)
        for trial in range(trials):
            labels = rng.integers(0, 2, ROWS)
            holdout = seal(service, labels)
            for night in range(NIGHTS):
                challenger, champion = _pair(labels, 0.02 * real[trial, night], rng)
                passed[trial, night] = holdout.gate(challenger, baseline=champion).passed
                if certifies and passed[trial, night]:
                    holdout.certify(challenger)
        power = f"{passed[real].mean():.0%}" if share else ""
        false = f"{(passed & ~real).any(axis=1).sum()} of {trials}"
        table.append([f"{share:.0%}" + ", and each pass is certified" * certifies, power, false])
    headers = ["nights with a gain of 0.02", "gains that pass", "holdouts with a false pass"]
    print(tabulate(table, headers, "github"))
    enough = next(gain for gain in np.arange(20, 81) / 1000 if _locked_power(gain) >= 0.85)
    print(
        f"\nLocked split: {_locked_power(0.02):.0%} at 0.02, and 85% at {enough:.3f}.", flush=True
    )


def groups(service, trials, rng):
    sizes = {
        "1 to 100, even": lambda: rng.integers(1, 101, 1000),
        "1 to 100, mostly small": lambda: np.exp(rng.uniform(0, np.log(101), 1000)).astype(int),
    }
    table = []
    for name, draw in sizes.items():
        for spread in (0.0, 1.0, 3.0):
            truth = special.expit(
                -2 + spread * stats.norm.ppf((np.arange(9999) + 0.5) / 9999)
            ).mean()
            ours, theirs, covered = [], [], 0
            for _ in range(trials):
                counts = draw()
                members = np.repeat(np.arange(1000), counts)
                chances = special.expit(-2 + spread * rng.normal(size=1000))
                wrong, labels = (
                    rng.random(len(members)) < chances[members],
                    rng.integers(0, 2, len(members)),
                )
                certificate = seal(service, labels, groups=members).certify(labels ^ wrong)
                covered += certificate.low <= truth <= certificate.high
                ours.append(certificate.high - certificate.low)
                resampled = rng.integers(0, 500, (1000, 500))
                rates = np.bincount(members, wrong)[resampled].sum(axis=1) / counts[resampled].sum(
                    axis=1
                )
                theirs.append(np.ptp(np.quantile(rates, [0.025, 0.975])))
            table.append([name, spread, f"{covered} of {trials}", np.mean(ours) / np.mean(theirs)])
    headers = ["group sizes", "spread of their log-odds", "covered", "width over the bootstrap's"]
    print(tabulate(table, headers, "github", floatfmt=(".0f", ".0f", "", ".2f")), flush=True)


def tails(holdouts, rng):
    """A model that predicts the true mean of lognormal targets, against its plain true loss."""
    table = []
    spreads = [(0, 0.5), (0, 1), (0, 1.5), (0, 2), (1, 1), (1, 2)]
    for (known, sigma), rows in itertools.product(spreads, (1000, ROWS)):
        # The model knows one lognormal factor of each target. The other has a mean of 1.
        truth = {
            "rmse": np.exp(known**2) * np.expm1(sigma**2) ** 0.5,
            "mae": np.exp(known**2 / 2) * 2 * (2 * stats.norm.cdf(sigma / 2) - 1),
        }
        found = []
        for _ in range(holdouts):
            mean = np.exp(known * rng.normal(size=rows))
            targets = mean * np.exp(sigma * rng.normal(size=rows) - sigma**2 / 2)
            found.append(
                [LocalHoldout(targets, 0, rng).gate(mean, "rmse", limit=truth["rmse"]).passed]
            )
            for metric, loss in truth.items():
                issued = LocalHoldout(targets, 0, rng).certify(mean, metric)
                found[-1] += [not issued.low <= loss <= issued.high, np.isfinite(issued.high)]
        table.append(
            [sigma, known, f"{rows:,}", *(f"{each:.1%}" for each in np.mean(found, axis=0))]
        )
    headers = [
        "σ of the noise",
        "σ of the mean",
        "rows",
        "false RMSE gates",
        "false RMSE",
        "finite",
        "false MAE",
        "finite",
    ]
    print(tabulate(table, headers, "github"), flush=True)


def validity(holdouts, rng):
    print("| answers | holdouts with a false one |\n| --- | --- |")
    for world in WORLDS:
        fooled = sum(is_fooled(world, 900, rng) for _ in range(holdouts))
        print(f"| {world} | {fooled / holdouts:.2%} |", flush=True)
