"""Puts certificates and gates into words, for the client, the log, exports and the pages alike.

Each function takes an answer's details, as the log and the API give them.
"""

import json
import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import Any, NamedTuple

from holdoutguard_core.metrics.metric import METRICS

Details = Mapping[str, Any]

_USUAL_DIGITS, _MOST_DIGITS = 4, 15


class Figures(NamedTuple):
    value: str
    low: str
    high: str

    @property
    def interval(self) -> str:
        return f"[{self.low}, {self.high}]"


def sentence(details: Details) -> str:
    """All that a reader needs to know of an answer, with each notice on a line of its own."""
    confidence = f"{details['confidence']:.0%}"
    if details.get("too_small"):
        text = summary(details)
    elif "passed" in details:
        kind = " ".join(filter(None, (exactness(details), confidence)))
        text = f"{summary(details)}, at {kind} confidence"
    else:
        shown, kind = figures(details), f"{exactness(details)} {confidence}".lstrip()
        text = f"{_models(details)}{subject(details)} {shown.value}, {kind} interval "
        text += shown.interval
    notes = [*filter(None, [advice(details)]), *details.get("notices", ())]
    return ", ".join([text, *scope(details)]) + "".join(f"\n  Note: {note}" for note in notes)


def summary(details: Details) -> str:
    """The models and the result in a few words, for a log or a list."""
    if details.get("too_small"):
        result = f"{subject(details)}: too few rows"
    elif "passed" in details:
        result = f"{claim(details)}: {outcome(details)}"
    else:
        shown = figures(details)
        result = f"{subject(details)} {shown.value} in {shown.interval}"
    return _models(details) + result


def figures(details: Details) -> Figures:
    """A certificate's value and ends. The ends are rounded outward, so the interval still holds.

    They have four digits, or as many more as it takes to show the width, or that a score is not 1.
    """
    numbers = [details[name] for name in Figures._fields]
    known = [each for each in numbers if each is not None and math.isfinite(each)] or [0.0]
    size, digits = max(map(abs, known)), _USUAL_DIGITS
    for gap in (max(known) - min(known), abs(1 - known[0])):
        if 0 < gap < size:
            digits = min(max(digits, math.ceil(math.log10(size / gap)) + 2), _MOST_DIGITS)

    def text(number: float | None, rounding: str, missing: str) -> str:
        if number is None or not math.isfinite(number):
            return missing
        rounded = float(Context(digits, rounding).create_decimal(repr(float(number)))) + 0.0
        return f"{rounded:.0f}" if 10**digits <= abs(rounded) < 1e12 else f"{rounded:.{digits}g}"

    roundings = ROUND_HALF_EVEN, ROUND_FLOOR, ROUND_CEILING
    return Figures(*map(text, numbers, roundings, ("undefined", "-inf", "inf")))


def metric_name(details: Details) -> str:
    """With its parameters and its positive class, as in "f1 (threshold=0.2) of class 'churn'"."""
    parameters = details.get("parameters") or {}
    listed = ", ".join(f"{name}={json.dumps(value)}" for name, value in parameters.items())
    positive = details.get("pos_label")
    of_class = "" if positive is None else f" of class {positive!r}"
    return f"{details['metric']}{listed and f' ({listed})'}{of_class}"


def subject(details: Details) -> str:
    """What was measured, as in "gain in roc_auc for 'north'"."""
    segment = details.get("segment")
    of_segment = "" if segment is None else f" for {segment!r}"
    return f"{'gain in ' * bool(details.get('baseline'))}{metric_name(details)}{of_segment}"


def better(details: Details) -> str:
    """Which values are better: "higher", "lower" or "nearer 0"."""
    metric = METRICS[details["metric"]]
    if details.get("baseline") or metric.greater_is_better:
        return "higher"
    return "nearer 0" if metric.definition.signed else "lower"


def claim(details: Details) -> str:
    """What a gate set out to prove, as in "error below 0.2"."""
    side = {"higher": "above ", "lower": "below ", "nearer 0": "within ±"}[better(details)]
    return f"{subject(details)} {side}{details['limit']:.{_MOST_DIGITS}g}"


def outcome(details: Details) -> str:
    return "passed" if details["passed"] else "did not pass"


def exactness(details: Details) -> str:
    """It is "" for an answer that does not say."""
    return {True: "exact", False: "approximate", None: ""}[details.get("exact")]


def scope(details: Details) -> list[str]:
    """The rows that an answer covers: how large their losses are, and their period."""
    period = details.get("period")
    covered = period and f"on data from {period[0]} to {period[1]}"
    return [each for each in (cap(details), covered) if each]


def cap(details: Details) -> str:
    """The cap that a user chose, or else the worst row that an unbounded loss allowed for."""
    kind, size = METRICS[details["metric"]].definition, details.get("cap")
    if size is None or advice(details):
        return ""
    if details.get("chosen_cap") is not None:
        return f"with each row capped at {kind.describe_cap(size)}"
    return f"allowing for rows with {kind.describe_cap(size)} or more" * kind.open_ended


def advice(details: Details) -> str:
    """What to do about a certificate that has no value, or whose interval has an open end."""
    ends = [details.get(name, 0.0) for name in Figures._fields]
    if details["metric"] == "roc_auc" and not details.get("baseline") and 0 < (ends[2] or 0) < 0.5:
        return "It is worse than chance, so these scores may be the other class's. See `pos_label`."
    if details.get("too_small") or all(end is not None and math.isfinite(end) for end in ends):
        return ""
    if ends[0] is None or math.isnan(ends[0]):
        cause = METRICS[details["metric"]].definition.wild_rows
        text = f"is too large to describe with the budget that was left. Look for {cause}."
        if details.get("segment") is None:
            return f"It {text}"
        return f"An undefined score's segment has no weight in the vault, or the score {text}"
    remedy = "give a `cap`" if details["metric"] == "mae" else "certify `mae`, or give a `cap`"
    return f"A few errors are so large that the interval has an open end. To close it, {remedy}."


def certificates_in(details: Details) -> list[dict[str, Any]]:
    """The certificates that an answer of any kind holds. Those of a report share its fields."""
    lists = ("certificates", "unanswered")
    shared = {name: each for name, each in details.items() if name not in lists}
    listed = details.get("certificates", [details] if "value" in details else [])
    return [{**shared, **each} for each in listed]


def _models(details: Details) -> str:
    model, baseline = details.get("model"), details.get("baseline_model")
    names = " ".join(filter(None, (model, baseline and f"against {baseline}")))
    return names and f"{names}: "
