"""The strategies. Each yields its belief about the labels after every round; the sign counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_BATCH = 50
_TIED = 6
_REFUSALS = 5


def _coins(rng, *shape):
    return rng.integers(0, 2, shape, np.int8) * 2.0 - 1


def boosting(desk, rng):
    """Blum and Hardt's attack, with honest estimates: a majority of the guesses that did well."""
    votes = np.zeros(desk.rows)
    while desk.open:
        guesses = _coins(rng, _BATCH, desk.rows)
        losses = desk.losses(guesses)
        guesses = guesses[: len(losses)]
        votes = votes + guesses[losses < desk.expected(guesses)].sum(axis=0)
        yield votes


def _leaning_votes(desk, rng, batch=_BATCH):
    """A guess that is corrected upward is worth as much, turned around, as a good one."""
    guesses = _coins(rng, batch, desk.rows)
    expected = desk.expected(guesses[0])
    losses = desk.losses(guesses, lean=expected / math.sqrt(desk.rows))  # one standard error
    luck = np.nan_to_num(expected - losses)
    return (luck - luck.sum() / max(len(luck), 1)) @ guesses[: len(luck)]


def leaning_boosting(desk, rng):
    """Boosting with estimates placed at the threshold's edge, and votes weighted by luck."""
    votes = np.zeros(desk.rows)
    while desk.open:
        votes = votes + _leaning_votes(desk, rng)
        yield votes


def block_flips(desk, rng):
    """Flip 1% of the best guess, and keep the change whenever a better score is reported."""
    best = _coins(rng, desk.rows)
    lowest = desk.losses(best[None], lean=0)
    while desk.open:
        guesses = np.tile(best, (4, 1))
        for guess in guesses:
            guess[rng.choice(desk.rows, max(3, desk.rows // 100), replace=False)] *= -1
        for guess, loss in zip(guesses, desk.losses(guesses, lean=0), strict=False):
            if loss <= lowest:
                best, lowest = guess, loss
        yield best


def wild_probes(desk, rng):
    """Stake everything on one row, and read its label from the loss."""
    belief = np.zeros(desk.rows)
    while desk.open and desk.queries < desk.rows:
        first = desk.queries
        guesses = np.eye(min(_BATCH, desk.rows - first), desk.rows, first)
        losses = desk.losses(guesses, lean=0)
        belief[first : first + len(losses)] = np.nan_to_num(desk.expected(guesses[0]) - losses)
        # Under veto it is the wrong guess that passes, since it widens its own standard error.
        yield -belief if desk.mechanism == "veto" else belief


def _tied_steps(desk, draw):
    """Sends steps of tied candidates, and learns a sign from each one up to the winner."""
    desk.restart(noise=0)  # where the mechanism lets an analyst choose
    belief = np.zeros(desk.rows)
    while desk.open and len(guesses := draw(desk.queries)):
        wanting, found = desk.first_lucky(guesses)
        belief = belief - guesses[:wanting].sum(axis=0) + (guesses[wanting] if found else 0)
        yield belief


def _blocks(desk, rng, width):
    """Guesses on rows that no other guess touches."""
    block_of_row, signs = np.arange(desk.rows) // width, _coins(rng, desk.rows)

    def draw(done):
        blocks = np.arange(done, min(done + _TIED, desk.rows // width))
        return (block_of_row == blocks[:, None]) * signs

    return _tied_steps(desk, draw)


def row_probes(desk, rng):
    """One row in each of a step's tied candidates."""
    return _blocks(desk, rng, 1)


def block_probes(desk, rng):
    """As many blocks as the default budget has bits. An odd width leaves no draws."""
    return _blocks(desk, rng, round(math.sqrt(desk.rows) / 8) | 1)


def tied_boosting(desk, rng):
    """Boosting at about a bit for each guess, since a step never pays for a loser's score."""
    return _tied_steps(desk, lambda done: _coins(rng, _TIED, desk.rows))


def _undeterred(desk, rng, batch, **settings):
    """Starts anew before every batch, and gives up only after several that were not answered."""
    votes, silences = np.zeros(desk.rows), 0
    while silences < _REFUSALS and desk.queries < desk.patience:
        desk.restart(**settings)
        before = desk.queries
        votes = votes + _leaning_votes(desk, rng, batch)
        silences += desk.queries == before
        yield votes


def cut_batches(desk, rng):
    """Batches that run into a limit, in the hope that where they end is told for free."""
    return _undeterred(desk, rng, _BATCH, max_reveals=4, allowance_bits=60)


def fresh_starts(desk, rng):
    """A new token and a new run for each batch, in the hope of a new budget."""
    return _undeterred(desk, rng, _BATCH // 2, new_token=True)


def replays(desk, rng):
    """Every request three times under one key, in the hope of fresh noise or a refund."""
    desk.copies = 3
    return leaning_boosting(desk, rng)


@dataclass(frozen=True)
class Analyst:
    """`metrics` are those that it asks in, for classification and for regression."""

    strategy: Callable
    metrics: tuple[str, str] = ("error", "mae")


ANALYSTS = {
    "boosting": Analyst(boosting),
    "leaning boosting": Analyst(leaning_boosting),
    "block flips": Analyst(block_flips),
    "wild probes": Analyst(wild_probes, ("log_loss", "mse")),
    "row probes": Analyst(row_probes, ("log_loss", "mse")),
    "block probes": Analyst(block_probes, ("brier", "mse")),
    "tied boosting": Analyst(tied_boosting, ("brier", "mse")),
    "cut batches": Analyst(cut_batches),
    "fresh starts": Analyst(fresh_starts),
    "replays": Analyst(replays),
}
