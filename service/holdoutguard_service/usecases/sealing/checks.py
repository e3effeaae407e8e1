"""What sealing refuses unless the custodian overrides it, and what readers are then told."""

from collections.abc import Collection

import numpy as np

from holdoutguard_core import label_leaks
from holdoutguard_core.errors import UnsafeLabels
from holdoutguard_core.inputs.groups import Groups
from holdoutguard_core.label_leaks import Names, Symbols
from holdoutguard_core.labels import Labels

CHECKS = ("order", "duplicate", "weights")

# Shuffling related rows would hide that they are related, and so make intervals too narrow.
_RELATED = (
    "If rows belong together, as those of one customer or one stretch of time do, keep them as "
    "they are and pass `groups`"
)
_OBJECTIONS = {
    "sorted rows": "The rows are sorted by their label, so a row's position gives it away. "
    f"{_RELATED}. Only if they are independent, shuffle them, features and labels alike",
    "rows": "Neighbouring rows give each other's labels away, so they are not independent. "
    f"{_RELATED}. If the labels follow a pattern, such as alternating, export the rows without it",
    "ids": "The ids give the labels away, by their order or their last digits. "
    f"{_RELATED}. If the ids were given out by label, leave them out, also of the features",
    "group order": "Neighbouring groups give each other's labels away. If they are stretches of "
    "time, make them longer. If they are sorted by label, put whole groups in random order",
    "group names": "The groups' names give the labels away, by their order or their last digits. "
    "If they are stretches of time, make them longer. If they were named by label, give each "
    "whole group a random name, also in the features",
    "place in group": "A row's place in its group gives its label away, as when each case comes "
    "before its control. Keep the groups whole, and put the rows of each in random order",
    "weights": "The weights give the labels away, as class weights do. Leave them out and use "
    "balanced_accuracy or f1_macro",
    "duplicate": "These labels were sealed before, as {earlier!r}, and a second sealing inherits "
    "what was spent there. Use that holdout, refresh it or raise its budget",
}
_NOTICES = {
    "order": "It was sealed although the order of its rows, ids or groups gives labels away. "
    "Predictions that use that order would score too well.",
    "weights": "It was sealed although its weights give labels away. Predictions that use the "
    "weights would score too well.",
    "duplicate": "The very same data had been sealed before.",
}


def check_labels(
    labels: Labels, ids: Names | None, groups: Groups | None, override: Collection[str]
) -> list[str]:
    """The checks that failed and were overridden. Raises UnsafeLabels for any other that fails."""
    symbols, overridden = label_leaks.symbols(labels.values), []
    if groups and labels.groups is not None:
        leak = _group_leak(symbols, ids, groups)
    else:
        leak = _row_leak(symbols, ids, groups.names if groups else None)
    if leak:
        overridden.append(overrule("order", override, leak))
    if labels.weights is not None and label_leaks.weights_give_away(symbols, labels.weights):
        overridden.append(overrule("weights", override))
    return overridden


def overrule(check: str, override: Collection[str], objection: str = "", earlier: str = "") -> str:
    """Refuse the sealing, unless the custodian overrides `check`."""
    if check not in override:
        problem = _OBJECTIONS[objection or check].format(earlier=earlier)
        raise UnsafeLabels(f"{problem}. Or override {check!r}, which is logged.", check=check)
    return check


def notices(overridden: Collection[str]) -> list[str]:
    return [_NOTICES[check] for check in overridden]


def _row_leak(symbols: Symbols, *namings: Names | None) -> str | None:
    if label_leaks.order_gives_away(symbols):
        runs = 1 + np.count_nonzero(symbols[1:] != symbols[:-1])
        return "sorted rows" if runs == len(np.unique(symbols)) else "rows"
    given = (names for names in namings if names is not None)
    return "ids" if any(label_leaks.names_give_away(symbols, names) for names in given) else None


def _group_leak(symbols: Symbols, ids: Names | None, groups: Groups) -> str | None:
    """The rows of a group may well agree, so each group counts once."""
    of_group = label_leaks.commonest_in_group(symbols, groups.codes)
    if label_leaks.order_gives_away(of_group):
        return "group order"
    if label_leaks.names_give_away(of_group, groups.names):
        return "group names"
    if label_leaks.place_in_group_gives_away(symbols, groups.codes):
        return "place in group"
    if ids is None:
        return None
    # One row of each group, at random: the first rows alone would hide alternating ids.
    chosen = np.empty(len(groups), np.intp)
    shuffled = np.random.default_rng(0).permutation(len(symbols))
    chosen[groups.codes[shuffled]] = shuffled
    names = [ids[row] for row in chosen.tolist()] if isinstance(ids, list) else ids[chosen]
    return "ids" if label_leaks.names_give_away(symbols[chosen], names) else None
